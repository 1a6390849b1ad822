"""What `pulumi up` does besides declaring resources: the guard, look-ups, and resuming a killed run."""
