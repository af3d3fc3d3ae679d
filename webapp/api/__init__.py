"""The HTTP API, built on Django REST framework (DRF), and its API keys."""
