"""Endpoints that list, create, update and delete products. They require the scope `write`."""
