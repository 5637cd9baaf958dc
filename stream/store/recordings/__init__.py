"""One MCAP file for each passage of a coil."""
