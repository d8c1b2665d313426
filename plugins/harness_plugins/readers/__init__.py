"""Users' files: models, reads and patterns."""
