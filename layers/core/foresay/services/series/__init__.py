"""Clients for data series, such as an interest rate or a share price."""
