"""The store: records on disk, by name."""
