"""Endpoints for import jobs. They require the scope `write`."""
