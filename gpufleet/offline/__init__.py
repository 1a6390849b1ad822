"""The commands that need no credentials."""
