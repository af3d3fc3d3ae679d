"""Fault-injection tests against a real stack during an import. See `python -m drills --help`."""
