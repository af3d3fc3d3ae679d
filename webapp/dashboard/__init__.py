"""The administrators' web interface: every page under /manage/, and the account pages."""
