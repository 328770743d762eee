"""Clients for free feeds of sports scores and prices."""
