"""Will a workload run on a fleet, where, at what price, and if not, what should change."""
