"""The compressed vector index, which retrieves the shortlist in a large catalogue."""
