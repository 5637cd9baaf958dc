"""Coils, marks and recordings on disk."""
