"""The model types: each loads a shop's training data and calls the engine's trainer."""
