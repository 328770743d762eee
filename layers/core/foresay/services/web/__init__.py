"""Clients that fetch web pages, as they are today or as they were archived."""
