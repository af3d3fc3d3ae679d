"""Garment feature extraction, ranking and learning. Independent of Django and Celery."""

import os

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
