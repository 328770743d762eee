"""A run as one file that others can check, and removing runs from a store."""
