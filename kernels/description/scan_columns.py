"""The columns of `facts`: what the detector knows of each scan, beside its cleaned samples."""

LEFT, RIGHT = 0, 1
"""The strip's span within the row; RIGHT is exclusive."""
CLIPPED = 2
"""The share of pixels at an end of the scanner's range."""
BORDERS_LOST = 3
DISTANCE = 4
"""Metres from the head. NaN if unknown."""
NOW = 5
"""The `detected_at` of the events that this scan causes. It never falls."""
AFTER_FLOOR = 6
"""1 if the strip has only now arrived: what filled the view since the coil's start was the floor."""
CONDITION = 7
"""One of the conditions below. A scan that is not STRIP, ARRIVING or STANDING has an empty span."""
LEFT_BORDER, RIGHT_BORDER = 8, 9
"""The borders themselves, in fractions of a pixel: the span leaves out the pixels that they cut through.
Where both are 0, the span stands for them."""
DROP_ZONES, DROP_DEPTH = 10, 11
"""What was taken out as water: a bit for each zone, from the operator side, and its most depth in samples."""
FINAL = 12
"""No edge or spot will be reported before this position."""
COLUMNS = 13

STRIP, MISSING, NO_STRIP, STANDING, ARRIVING, REPEATED = range(6)
"""MISSING has no reading, NO_STRIP shows only floor, and ARRIVING is the first scan of strip after floor.
REPEATED is a frozen camera's copy of the scan before, so its steel was not seen."""

HEAD_WAIT_SCANS = 500
"""For so long, what a coil opens with may yet turn out to be floor."""
