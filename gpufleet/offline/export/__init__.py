"""`gpufleet export`: the settings that other tools need to reach the groups."""
