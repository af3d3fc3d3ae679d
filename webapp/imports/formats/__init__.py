"""One module per feed format. Each yields `FeedRow` objects and never queries the database."""
