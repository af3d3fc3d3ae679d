"""Parses and embeds text queries, product titles and tags."""
