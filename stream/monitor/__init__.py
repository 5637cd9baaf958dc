"""The line in a browser."""
