"""Rebuilds a shop's features as a new feature version, and promotes it atomically."""
