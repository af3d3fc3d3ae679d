"""Reports on the search log, its CSV export, and its retention."""
