"""Tasks, and where and how they run. All parallelism is here."""
