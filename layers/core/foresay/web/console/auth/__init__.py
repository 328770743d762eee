"""Decides who may use the console: sessions, the limit on guesses, and the middleware."""
