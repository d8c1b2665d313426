"""The run folder, as plain data."""
