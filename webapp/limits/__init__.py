"""Overload protection: per-client rate limits and per-process concurrency limits."""
