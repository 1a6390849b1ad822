"""A local stand-in for AWS, on loopback, for the unchanged program to run against."""
