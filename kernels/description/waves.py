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
        highest = max(map(peaks.pop, harmonics))
        (amplitudes, sine), (uncut, _) = _fit_sine(smooth, cycles), _fit_sine(steps, cycles)
        if not sharp and uncut.max() < UNCUT_SHARE * amplitudes.max():
            continue
        if len(harmonics) >= 3:
            turn = _folded(steps, cycles)
            amplitudes = abs(turn - np.median(turn, 1)[:, None]).max(1) if sharp else np.ptp(turn, 1) / 2
        if amplitudes.max() >= LEAST_AMPLITUDE_CELSIUS:
            strong = np.flatnonzero(amplitudes >= amplitudes.max() / 2)
            across = int(strong[0]) / len(steps), (int(strong[-1]) + 1) / len(steps)
            extent = float(places[0]), float(places[-1])
            kind = "spots" if sharp else "wave"
            found.append(
                Repeat(kind, length / cycles, float(amplitudes.max()), across, *extent, round(cycles))
            )
            # A mark that is shorter than a scan scatters weaker peaks all over.
            ghosts = highest * (1.0 if sharp else (GHOST_SCANS * cycles / size) ** 2)
            peaks = {each: height for each, height in peaks.items() if height > ghosts}
            steps -= sine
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


def _fit_sine(steps: NDArray[Any], cycles: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each zone's amplitude, and the steps of its sine."""
    size = steps.shape[1]
    angles = 2 * np.pi * cycles / size * np.arange(size)
    waves = np.array([np.cos(angles), np.sin(angles)], np.float32)
    parts = (steps[:, None] * (waves * _window(size))).sum(2) * (4 / size)
    gain = 2 * math.sin(math.pi * cycles / size)  # of taking steps
    return np.hypot(*parts.T) / gain, (parts[..., None] * waves).sum(1)


def _folded(steps: NDArray[Any], cycles: float) -> NDArray[Any]:
    """(zones, slots) of the temperature along one turn, in the average over all turns."""
    size = steps.shape[1]
    slots = max(round(size / cycles), 2)
    slot = (np.arange(size) * cycles / size % 1 * slots).astype(np.intp)
    counts = np.maximum(np.bincount(slot, minlength=slots), 1)
    turn = np.array([np.bincount(slot, zone, slots) / counts for zone in steps])
    return np.cumsum(turn - turn.mean(1, keepdims=True), axis=1)
