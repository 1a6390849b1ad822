"""Turns kops and eksctl files into a stack file."""
