"""What a node runs at boot."""
