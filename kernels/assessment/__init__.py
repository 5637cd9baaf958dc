"""Grading found edges against the experts' marks."""
