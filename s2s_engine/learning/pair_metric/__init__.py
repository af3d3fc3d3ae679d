"""A bilinear street-to-shop similarity, learned from pairs of a worn garment and a product."""
