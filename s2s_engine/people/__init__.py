"""Detects the people or the foreground object in a photo, and crops them for the backbone."""
