"""Shortlists for large catalogues, from a compressed index that is derived from PostgreSQL."""
