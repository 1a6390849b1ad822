"""Small parts that every other package may use: errors, YAML, quantities, label names and pins."""
