"""The node model: each fact about a node, computed once."""
