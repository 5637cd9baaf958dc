"""Finds waves along the strip, as peaks in the spectra of its zones.

The scans are first put on an even grid of length, so that a wave keeps one frequency while the speed changes.
Edges, drops and spots are sudden, so cutting off the largest differences takes most of them out. A sharp
mark that is too faint to give spots is found here too.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.fft import rfft
from numpy.typing import NDArray

from coilscan.kernels.description.spectra import find_peaks, next_family
from coilscan.kernels.description.spot_trains import Repeat
from coilscan.kernels.jit.compile import helper, step

LEAST_SCANS = 256
LEAST_AMPLITUDE_CELSIUS = 0.2
SUDDEN_MEDIANS = 6.0
UNCUT_SHARE = 0.25
"""Cutting off a sharp mark's steps can make a wave. A real one has at least this share with no cutting."""
GHOST_SCANS = 2.0
"""The even grid gives a wave false side peaks, of under (this / its period in scans)² of its height."""
BLOCK_TURNS, MOST_BLOCKS = 2, 16
"""To find where a wave is, it is measured in each pair of neighbouring blocks."""
LONGEST_PART_SHARE = 0.75
"""A wave on more of the strip than this is measured well enough on all of it."""
_WILD_CELSIUS = 1e6


def find_waves(places: NDArray[Any], zones: NDArray[Any]) -> list[Repeat]:
    """`zones` is (scans, zones) in °C, from the operator side, and `places` is where each scan lies."""
    places = np.maximum.accumulate(places, dtype=np.float64)
    if len(places) < LEAST_SCANS or not 0 < (length := float(places[-1] - places[0])) < math.inf:
        return []
    size = _quick_size(len(places))
    steps = np.empty((zones.shape[1], size), np.float32)
    _steps_on_even_grid(places, _bridged(places, zones), steps)
    sudden = SUDDEN_MEDIANS * _medians(abs(steps[:, :: max(size // 256, 1) | 1]))
    smooth = steps.clip(-sudden, sudden)
    spectra: NDArray[Any] = np.empty((len(steps) + 1, size // 2 + 1), np.complex64)
    # Without a norm, numpy works in float64 and takes five times as long. Only ratios of powers are used.
    rfft(smooth * _window(size), norm="ortho", out=spectra[:-1]).mean(0, out=spectra[-1])
    peaks, found = find_peaks(spectra, size), []
    while peaks:
        cycles, harmonics, sharp = next_family(peaks)
        highest = max(harmonics, key=peaks.__getitem__)
        # A mark that is shorter than a scan scatters weaker peaks all over. So does one that begins or ends.
        rate, (start, stop) = cycles / size, _stretch_of(smooth, highest)
        ghosts = peaks[highest] * (1.0 if sharp or stop - start < size else (GHOST_SCANS * rate) ** 2)
        peaks = {each: height for each, height in peaks.items() if each not in harmonics}
        own = steps[:, start:stop]
        (amplitudes, sine), (uncut, _) = _fit_sine(smooth[:, start:stop], rate), _fit_sine(own, rate)
        if not sharp and uncut.max() < UNCUT_SHARE * amplitudes.max():
            continue
        if len(harmonics) >= 3:
            turn = _folded(own, rate)
            amplitudes = abs(turn - np.median(turn, 1)[:, None]).max(1) if sharp else np.ptp(turn, 1) / 2
        if (amplitude := float(amplitudes.max())) >= LEAST_AMPLITUDE_CELSIUS:
            strong = np.flatnonzero(amplitudes >= amplitude / 2)
            across = int(strong[0]) / len(steps), (int(strong[-1]) + 1) / len(steps)
            extent = np.interp((start, stop), (0, size), places[[0, -1]]).tolist()
            kind, repeats = "spots" if sharp else "wave", round(rate * (stop - start))
            found.append(Repeat(kind, length / cycles, amplitude, across, extent[0], extent[1], repeats))
            peaks = {each: height for each, height in peaks.items() if height > ghosts}
            own -= sine
    return found


def _quick_size(scans: int) -> int:
    """A size just under `scans` with small prime factors, for which the transform is quick."""
    unit = 1 << scans.bit_length() - 4
    return unit * max(factor for factor in (8, 9, 10, 12, 15) if factor * unit <= scans)


@functools.lru_cache(maxsize=8)
def _window(size: int) -> NDArray[np.float32]:
    return np.hanning(size).astype(np.float32)


def _medians(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row's median without its zeros, as a column. In coarse readings, most steps of a wave are zero."""
    middles = rows.shape[1] - 1 - np.count_nonzero(rows, axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(rows), middles, 1)


def _bridged(places: NDArray[Any], zones: NDArray[Any]) -> NDArray[np.float32]:
    """A copy, with straight lines where a zone has no reading or a wild one."""
    zones = np.array(zones, np.float32, order="C")
    for signal in () if zones.min() > -_WILD_CELSIUS and zones.max() < _WILD_CELSIUS else zones.T:
        if (unread := ~(abs(signal) < _WILD_CELSIUS)).any():
            signal[unread] = (
                0 if unread.all() else np.interp(places[unread], places[~unread], signal[~unread])
            )
    return zones


@step
def _steps_on_even_grid(places: NDArray[Any], zones: NDArray[Any], steps: NDArray[Any]) -> None:
    """Fill (zones, points) with each zone's rise from the point before."""
    pitch, scan, earlier, earlier_part = (places[-1] - places[0]) / steps.shape[1], 0, 0, np.float32(0.0)
    for point in range(steps.shape[1]):
        place = places[0] + point * pitch
        while scan + 2 < len(places) and places[scan + 1] <= place:
            scan += 1
        part = np.float32((place - places[scan]) / max(places[scan + 1] - places[scan], 1e-300))
        for zone in range(len(steps)):
            rise = _at(zones, scan, part, zone) - _at(zones, earlier, earlier_part, zone)
            steps[zone, point] = rise if point else 0.0
        earlier, earlier_part = scan, part


@helper(inline=True)
def _at(zones: NDArray[Any], scan: int, part: np.float32, zone: int) -> float:
    before = zones[np.uintp(scan), zone]
    return before + (zones[np.uintp(scan + 1), zone] - before) * part  # type: ignore[no-any-return]


def _sines(points: int, rate: float) -> NDArray[np.float32]:
    """A cosine and a sine, with `rate` turns for each point."""
    angles = 2 * np.pi * rate * np.arange(points)
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


def _stretch_of(steps: NDArray[Any], cycles: float) -> tuple[int, int]:
    """The points that hold a wave, if it keeps to one part of the strip. Otherwise all of them."""
    size, count = steps.shape[1], min(max(int(cycles / BLOCK_TURNS), 2), MOST_BLOCKS)
    block = size // count
    products = steps[:, None, : count * block] * _sines(count * block, cycles / size)
    blocks, window = products.reshape(len(steps), 2, count, block), _window(2 * block)
    pairs = (blocks[:, :, :-1] * window[:block] + blocks[:, :, 1:] * window[block:]).sum(3)
    heights = np.hypot(pairs[:, 0], pairs[:, 1]).max(0)
    high = np.flatnonzero(heights >= heights.max() / 2).tolist()
    if high[-1] - high[0] >= len(high) or len(high) > LONGEST_PART_SHARE * len(heights):
        return 0, size
    return high[0] * block, size if high[-1] + 2 == count else (high[-1] + 2) * block


def _fit_sine(steps: NDArray[Any], rate: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each zone's amplitude, and the steps of its sine."""
    size, sines = steps.shape[1], _sines(steps.shape[1], rate)
    parts = (steps[:, None] * (sines * _window(size))).sum(2) * (4 / size)
    gain = 2 * math.sin(math.pi * rate)  # of taking steps
    return np.hypot(*parts.T) / gain, (parts[..., None] * sines).sum(1)


def _folded(steps: NDArray[Any], rate: float) -> NDArray[Any]:
    """(zones, slots) of the temperature along one turn, in the average over all turns."""
    slots = max(round(1 / rate), 2)
    slot = (np.arange(steps.shape[1]) * rate % 1 * slots).astype(np.intp)
    counts = np.maximum(np.bincount(slot, minlength=slots), 1)
    turn = np.array([np.bincount(slot, zone, slots) / counts for zone in steps])
    return np.cumsum(turn - turn.mean(1, keepdims=True), axis=1)
