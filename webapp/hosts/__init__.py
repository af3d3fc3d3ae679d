"""State that lets several hosts act as one installation without a shared file system."""
