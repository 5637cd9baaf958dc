"""The messages, and the logs and cursors that carry them over ZeroMQ."""
