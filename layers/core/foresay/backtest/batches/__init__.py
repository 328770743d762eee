"""Runs a replay through a vendor's batch API, in rounds: forecast, send what is lacking, wait, repeat."""
