"""A client for each kind of model API."""
