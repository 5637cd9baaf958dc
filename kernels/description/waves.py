"""Finds waves along the strip, as peaks in the spectra of its zones.

The scans are first put on an even grid of length, so that a wave keeps one frequency while the speed changes.
Edges, drops and spots are sudden, so cutting off the largest differences takes most of them out. A peak
counts if it stands far above the spectrum around it. A row of evenly spaced peaks is one sharp mark, too
faint to give spots.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.fft import rfft
from numpy.typing import NDArray

from coilscan.kernels.description.spot_trains import Repeat
from coilscan.kernels.jit.compile import helper, step

LEAST_SCANS = 256
LEAST_CYCLES = 8
LEAST_PERIOD_SCANS = 3
LEAST_AMPLITUDE_CELSIUS = 0.2
PEAK_OVER_MEDIAN = 60.0
"""In power. White noise next to never reaches this."""
SUDDEN_MEDIANS = 6.0
PEAKS_KEPT = 24
_NEAR_BINS = 24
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
    peaks = _peaks(spectra, size)
    found = []
    while peaks:
        cycles, harmonics = _fundamental(peaks)
        peaks = [each for each in peaks if each not in harmonics]
        sharp = len(harmonics) >= 3
        amplitudes = _folded(steps, cycles) if sharp else _sine_amplitudes(smooth, cycles)
        if amplitudes.max() >= LEAST_AMPLITUDE_CELSIUS:
            strong = np.flatnonzero(amplitudes >= amplitudes.max() / 2)
            across = int(strong[0]) / len(steps), (int(strong[-1]) + 1) / len(steps)
            extent = float(places[0]), float(places[-1])
            kind = "spots" if sharp else "wave"
            found.append(
                Repeat(kind, length / cycles, float(amplitudes.max()), across, *extent, round(cycles))
            )
            if sharp:  # a mark that is shorter than a scan scatters weak peaks all over
                return found
    return found


def _quick_size(scans: int) -> int:
    """A size just under `scans` with small prime factors, for which the transform is quick."""
    unit = 1 << scans.bit_length() - 4
    return unit * max(factor for factor in (8, 9, 10, 12, 15) if factor * unit <= scans)


@functools.lru_cache(maxsize=8)
def _window(size: int) -> NDArray[np.float32]:
    return np.hanning(size).astype(np.float32)


def _medians(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row's median, as a column. `np.median` takes several times as long over short rows."""
    rising, middle = np.sort(rows), rows.shape[1] // 2
    medians: NDArray[Any] = (rising[:, middle, None] + rising[:, ~middle, None]) / 2
    return medians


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


def _peaks(spectra: NDArray[Any], size: int) -> list[float]:
    """The frequencies that stand out in any spectrum, in cycles over the whole length, strongest first."""
    power = spectra.real**2 + spectra.imag**2
    # Any peak is far above the mean of its wider band. Only those few are tested against their neighbours.
    bands = power[:, : power.shape[1] // 64 * 64].reshape(len(power), -1, 64)
    rows, band = np.nonzero(bands.max(2) > 10 * bands.mean(2))
    candidates = {*zip(rows.tolist(), (band * 64 + bands[rows, band].argmax(1)).tolist(), strict=True)}
    # The first band is too uneven for that, so its highest peak is always tested.
    candidates |= set(enumerate((LEAST_CYCLES + power[:, LEAST_CYCLES:64].argmax(1)).tolist()))
    heights: dict[float, float] = {}
    for row, at in sorted(candidates, key=lambda each: (-power[each], each)):
        if not LEAST_CYCLES <= at <= size / LEAST_PERIOD_SCANS or any(abs(at - old) < 3 for old in heights):
            continue
        spectrum = power[row]
        sides = spectrum[max(at - _NEAR_BINS, 1) : at - 2], spectrum[at + 3 : at + _NEAR_BINS + 1]
        if spectrum[at] > PEAK_OVER_MEDIAN * max(np.sort(side)[len(side) // 2] for side in sides) > 0:
            before, top, after = np.log(spectrum[at - 1 : at + 2] + 1e-30).tolist()
            if top > max(before, after):
                heights[at + (after - before) / (2 * (2 * top - before - after))] = top
        if len(heights) == PEAKS_KEPT:
            break
    return list(heights)


def _fundamental(peaks: list[float]) -> tuple[float, list[float]]:
    """The frequency of which most peaks are multiples, and those peaks. It need not be a peak itself."""
    rising = np.sort(peaks)
    best, members = peaks[0], peaks[:1]
    for guess in [*rising.tolist(), *np.diff(rising).tolist()]:
        cycles, fitting = guess, []
        for peak in rising.tolist() if guess >= LEAST_CYCLES else ():
            if (multiple := round(peak / cycles)) and abs(peak - multiple * cycles) < min(0.5, 0.03 * cycles):
                cycles = peak / multiple
                fitting.append(peak)
        if len(fitting) > len(members) and (len(fitting) >= 3 or guess in fitting):
            best, members = cycles, fitting
    return best, members


def _sine_amplitudes(steps: NDArray[Any], cycles: float) -> NDArray[Any]:
    size = steps.shape[1]
    angles = 2 * np.pi * cycles / size * np.arange(size)
    parts = [(steps * (_window(size) * part(angles))).sum(1) for part in (np.cos, np.sin)]
    gain = math.sin(math.pi * cycles / size) * size / 2  # of the differences and the window
    amplitudes: NDArray[Any] = np.hypot(*parts) / gain
    return amplitudes


def _folded(steps: NDArray[Any], cycles: float) -> NDArray[Any]:
    """Each zone's largest departure from its usual level, in the average over all turns."""
    size = steps.shape[1]
    slots = max(round(size / cycles), 2)
    slot = (np.arange(size) * cycles / size % 1 * slots).astype(np.intp)
    counts = np.maximum(np.bincount(slot, minlength=slots), 1)
    turn = np.array([np.bincount(slot, zone, slots) / counts for zone in steps])
    turn = np.cumsum(turn - turn.mean(1, keepdims=True), axis=1)
    departures: NDArray[Any] = abs(turn - np.median(turn, axis=1, keepdims=True)).max(1)
    return departures
