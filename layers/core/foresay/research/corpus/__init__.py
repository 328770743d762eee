"""Dated collections of documents, which are searched as they stood at a cutoff."""
