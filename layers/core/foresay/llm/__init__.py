"""Calling models: the tables of models and providers, a client for each API, batches and JSON repair."""
