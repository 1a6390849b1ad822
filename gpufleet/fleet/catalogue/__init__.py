"""What gpufleet knows about instance types and their GPUs."""
