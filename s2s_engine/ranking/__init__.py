"""Query construction and re-ranking of shortlisted garments."""
