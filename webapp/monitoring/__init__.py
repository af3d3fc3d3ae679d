"""Structured logs and Prometheus metrics. Neither contains personal data or credentials."""
