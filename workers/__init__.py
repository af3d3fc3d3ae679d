"""The Celery application: thin tasks and the beat schedule."""
