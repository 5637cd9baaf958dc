"""The operators in a few lines of numpy, and ways to cut a coil into batches."""

import warnings

import numpy as np


def readings(image, no_reading=None):
    values = np.array(image, np.float64).reshape(len(image), -1)
    values[~np.isfinite(values) | (values == no_reading)] = np.nan
    return values


def reference_projection(image, length, no_reading=None):
    values, h = readings(image, no_reading), length // 2
    out = np.full(len(values), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for t in range(h, len(values) - h):
            gradient = np.nanmean(values[t + 1 : t + h + 1], 0) - np.nanmean(values[t - h : t], 0)
            out[t] = np.sqrt(np.nanmean(gradient**2))
    return out


def batches(rng, scans):
    """Slices that cover the scans, some of them empty or of one scan."""
    cuts = np.sort(rng.integers(0, scans + 1, rng.integers(1, scans + 2)))
    return [slice(a, b) for a, b in zip([0, *cuts], [*cuts, scans], strict=True)]


def random_coil(rng, dtype):
    """(image, length, no_reading), with gaps of every kind in some stretches and none in others."""
    width = rng.choice([1, 2, 15, 16, 17, 33, 130, 330])
    image = rng.integers(1, 250, (rng.integers(1, 160), width)).astype(dtype)
    no_reading = rng.choice([None, 0, 255])
    blanks = [] if no_reading is None else [no_reading]
    if image.dtype.kind == "f":
        image += rng.random(image.shape)
        blanks += [np.nan, np.inf, -np.inf]
    for _ in range(rng.integers(0, 5) if blanks else 0):
        row, column = rng.integers(len(image)), rng.integers(width)
        image[row : row + rng.choice([1, 1, 30]), column : column + rng.choice([1, 200])] = rng.choice(blanks)
        if rng.random() < 0.2:
            image[row : row + 12] = rng.choice(blanks)
    return image, int(rng.choice([3, 5, 11, 21])), no_reading
