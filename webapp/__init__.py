"""The Django application, its command line and the process stack that runs it."""
