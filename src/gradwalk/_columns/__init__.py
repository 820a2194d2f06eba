"""A table's columns, as a model's features."""
