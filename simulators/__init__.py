"""Simulated coils, experts and scanners."""
