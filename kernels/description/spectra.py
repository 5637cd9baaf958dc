"""Finds the peaks of spectra, and tells which of them belong together.

A peak counts if it stands far above the spectrum around it. A row of evenly spaced peaks of like height is
one sharp mark. The highest peaks are taken first, so that nothing faint hides a deep wave.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_CYCLES = 8
LEAST_PERIOD_SCANS = 3
PEAK_OVER_MEDIAN = 60.0
"""In power. White noise next to never reaches this."""
PEAKS_KEPT = 24
FAMILY_SHARE = 0.1
"""Peaks under this share of the highest have no say in its period: some of them always fit by chance."""
WIDEST_SPREAD = 3
"""A mark's peaks lie under so many multiples apart, on average. Unrelated waves fit only sparse rows."""
SMOOTH_SHARE = 0.92
"""A wave has harmonics too, if only from rounding. Its highest peak is this share of their joint height."""
_NEAR_BINS, _BAND_BINS = 24, 64
_TESTED = 1000  # without noise, most bins would be


def find_peaks(spectra: NDArray[Any], size: int) -> dict[float, float]:
    """The frequencies that stand out in any spectrum, in cycles over the whole length, highest first.

    Each has its height, which is in proportion to its amplitude in °C.
    """
    power = spectra.real**2 + spectra.imag**2
    # Any peak is far above the median of its wider band. Only those few are tested against their neighbours.
    bands = power[:, : power.shape[1] // _BAND_BINS * _BAND_BINS].reshape(len(power), -1, _BAND_BINS)
    high = bands > PEAK_OVER_MEDIAN / 3 * np.sort(bands)[..., _BAND_BINS // 2, None]
    rows, bins = np.divmod(np.flatnonzero(high), high[0].size)
    possible = (bins >= LEAST_CYCLES) & (bins <= size / LEAST_PERIOD_SCANS)
    possible &= power[rows, bins] > power[rows, bins - 1]
    rows, bins = rows[possible], bins[possible]
    amplitudes = np.sqrt(power[rows, bins]) / np.sin(np.pi / size * bins)
    ranked = np.argsort(amplitudes, kind="stable")[::-1][:_TESTED]
    heights: dict[float, float] = {}
    for height, row, at in zip(*(each[ranked].tolist() for each in (amplitudes, rows, bins)), strict=True):
        if any(abs(at - old) < 3 for old in heights):
            continue
        spectrum = power[row]
        sides = spectrum[max(at - _NEAR_BINS, 1) : at - 2], spectrum[at + 3 : at + _NEAR_BINS + 1]
        if spectrum[at] > PEAK_OVER_MEDIAN * max(np.sort(side)[len(side) // 2] for side in sides) > 0:
            before, top, after = np.log(spectrum[at - 1 : at + 2] + 1e-30).tolist()
            if top > max(before, after):
                heights[at + (after - before) / (2 * (2 * top - before - after))] = height
        if len(heights) == PEAKS_KEPT:
            break
    return heights


def next_family(peaks: dict[float, float]) -> tuple[float, list[float], bool]:
    """A sharp mark's frequency, or else the highest peak's. Then its peaks, and whether it is sharp."""
    rising, highest = sorted(peaks), next(iter(peaks))
    cycles = _fundamental([each for each in peaks if peaks[each] >= FAMILY_SHARE * peaks[highest]])
    harmonics = _multiples(cycles, rising)[1]
    heights = [peaks[each] for each in harmonics]
    if len(heights) >= 3 and max(heights) < SMOOTH_SHARE * math.hypot(*heights):
        return cycles, harmonics, True
    return highest, _multiples(highest, rising)[1], False


def _fundamental(peaks: list[float]) -> float:
    """The frequency of which most peaks are multiples, or else the first. It need not be a peak itself."""
    rising, best, most = sorted(peaks), peaks[0], 1
    for guess in [*rising, *np.diff(rising).tolist()]:
        cycles, fitting = _multiples(guess, rising if guess >= LEAST_CYCLES else [])
        if len(fitting) > most and fitting[-1] - fitting[0] < WIDEST_SPREAD * cycles * (len(fitting) - 1):
            best, most = cycles, len(fitting)
    return best


def _multiples(cycles: float, rising: list[float]) -> tuple[float, list[float]]:
    """The peaks that are multiples of a frequency, and that frequency as they refine it."""
    fitting = []
    for peak in rising:
        if (multiple := round(peak / cycles)) and abs(peak - multiple * cycles) < min(0.5, 0.03 * cycles):
            cycles = peak / multiple
            fitting.append(peak)
    return cycles, fitting
