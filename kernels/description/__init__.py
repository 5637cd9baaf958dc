"""What a segment is like, and whether it is within limits."""
