"""Online backup of an installation to one file, and restoration from that file."""
