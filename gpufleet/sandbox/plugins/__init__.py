"""Adapters that take the place of Pulumi's provider plugins."""
