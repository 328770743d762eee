"""Stores files and table rows, locally or on AWS, and builds the cache, ledger and trace index on them."""
