"""What plugins see: base classes, hooks, the registry, requests, jobs and rows."""
