"""The steps behind a `Segmenter`: clean each scan into zones across the strip, then find edges along it."""
