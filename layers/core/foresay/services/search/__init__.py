"""A client for each web search provider."""
