"""Shops, products and photos, and the pipeline that turns photos into searchable garments."""
