"""Endpoints that search and record clicks. A key of either scope may use them."""
