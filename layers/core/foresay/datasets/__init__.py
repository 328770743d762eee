"""Reads, stores and fetches datasets of questions, and reads and writes files of forecasts."""
