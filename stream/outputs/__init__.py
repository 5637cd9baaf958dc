"""Where events go: the terminal and the plant's systems."""
