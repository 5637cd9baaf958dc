"""Stages turn messages into messages; the node loop puts one on ZeroMQ."""
