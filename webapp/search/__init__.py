"""Search by photo, text or product, and the log of searches and clicks."""
