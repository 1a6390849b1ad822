"""What applying one version of a stack over another would do."""
