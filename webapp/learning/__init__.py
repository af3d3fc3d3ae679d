"""The model registry: training runs, stored model versions, promotion and rollback."""
