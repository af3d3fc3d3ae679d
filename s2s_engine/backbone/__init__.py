"""The SigLIP 2 image and text encoders, built as int8 ONNX models."""

# Part of the cache key of the built models. Increment it with any change that alters their graphs or weights.
BUILD_VERSION = 1
