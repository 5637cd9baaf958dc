"""The coilscan command."""
