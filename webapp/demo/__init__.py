"""The demo shop: a catalogue and sample photos drawn by code, and an optional download of CC0 photos."""
