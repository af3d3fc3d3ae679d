"""Clients, datasets and measurement helpers shared by the benchmarks."""
