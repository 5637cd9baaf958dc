"""Gradient operators along the coil, with their projection."""
