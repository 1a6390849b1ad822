"""The emulated AWS: moto, and an EKS whose clusters are real control planes."""
