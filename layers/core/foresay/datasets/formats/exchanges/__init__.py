"""Reads dumps of the markets of Kalshi, Polymarket and Manifold, as their APIs return them."""
