"""The HTTP interfaces: the public API and the operator's console."""
