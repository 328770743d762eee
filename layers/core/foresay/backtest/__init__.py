"""Replays past questions in three steps: plan the run, make its forecasts, and score them."""
