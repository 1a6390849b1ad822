apiVersion: v2
name: trainer
version: 1.0.0
