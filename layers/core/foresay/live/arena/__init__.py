"""Polling Prophet Arena for open windows and submitting forecasts to it."""
