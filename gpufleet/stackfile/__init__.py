"""Turns a stack file, or the engine's settings, into a checked fleet. It also writes the schema."""
