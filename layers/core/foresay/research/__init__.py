"""Finds the evidence for one question: it plans searches, dates and fetches pages, and picks the best."""
