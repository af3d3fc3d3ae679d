"""Domain transfer from street photos to product photos, learned from auxiliary photos."""
