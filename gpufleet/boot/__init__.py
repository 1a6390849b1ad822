"""What a GPU node runs at boot."""
