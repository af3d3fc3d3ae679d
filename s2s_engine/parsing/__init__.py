"""Clothes parsing: segments a subject into garments and locates their parts."""
