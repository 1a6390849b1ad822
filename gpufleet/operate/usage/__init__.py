"""`gpufleet usage`: who held the GPUs, how busy they were, and what that cost."""
