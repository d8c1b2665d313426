"""Problem plugins."""
