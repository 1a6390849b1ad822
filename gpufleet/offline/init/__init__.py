"""What `gpufleet init` writes into a new project."""
