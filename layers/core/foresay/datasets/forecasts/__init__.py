"""Reads and writes files of forecasts."""
