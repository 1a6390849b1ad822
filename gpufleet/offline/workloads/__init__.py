"""Reads what users run, in its many forms, as pod templates."""
