"""Turns forecasts into trades on paper. Nothing here places a real order or holds an exchange's key."""
