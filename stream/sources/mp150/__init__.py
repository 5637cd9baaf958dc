"""The Raytek / Fluke MP150 line scanner."""
