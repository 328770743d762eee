"""A small client for each outside service. They all share one retry policy."""
