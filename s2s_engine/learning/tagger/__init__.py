"""Attribute constraints from a merchant's tags, and the models that are trained on those tags."""
