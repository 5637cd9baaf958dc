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
