"""From raw scans to edges: cleaning, noise, picking and warnings."""
