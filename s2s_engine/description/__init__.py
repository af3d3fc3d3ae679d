"""Computes the features of a segmented garment: its feature vector, attributes and parts."""
