"""The search pages for shoppers, served directly or embedded in a shop's own site."""
