"""Offline measurement of search quality and of the vector index. No search imports this package."""
