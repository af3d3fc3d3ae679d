"""Measurements that take too long for the test suite. docs/benchmarks.md explains how to run them."""
