"""The model of a fleet, in which each fact about a node is computed once. It calls no service."""
