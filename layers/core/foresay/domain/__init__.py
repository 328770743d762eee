"""The data types and pure functions that all other packages share. Nothing here does I/O."""
