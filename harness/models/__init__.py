"""Models, landscapes, reads and valleys, and the gate that all reads pass."""
