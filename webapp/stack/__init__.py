"""Installs, starts and supervises the servers and processes that `street2shop up` runs."""
