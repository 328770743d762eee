"""Clients for the prediction markets, Kalshi and Polymarket."""
