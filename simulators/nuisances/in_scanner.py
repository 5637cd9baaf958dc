"""Nuisances of the scanner's optics, its electronics and its link. They act on the noisy readings."""

import numpy as np
from numpy.random import Generator

from coilscan.simulators.chance import correlated_noise
from coilscan.simulators.nuisances.canvas import Canvas, fade, wave
from coilscan.simulators.options import RATE_HZ

SWEEP_SHARE = 0.25  # a view of 90° takes a quarter of the mirror's turn
BYTE_STEP_C = 330 / 255  # a range of 20-350 °C in 8 bits


def flicker(canvas: Canvas, rng: Generator) -> None:
    """An infrared detector's offset has 1/f noise: equal power in every octave, shared by a whole scan."""
    count = 2 * len(canvas.image)  # twice as long, so that the coil's tail does not join up with its head
    spectrum = np.fft.rfft(rng.standard_normal(count))
    spectrum[0] = 0
    spectrum[1:] /= np.sqrt(np.arange(1, len(spectrum)))
    noise = np.fft.irfft(spectrum, count)
    offset_c = noise * rng.uniform(0.5, 1) / noise.std()
    canvas.in_view(lambda scan, view: offset_c[scan.astype(int)])


def noise_bursts(canvas: Canvas, rng: Generator) -> None:
    """A drive or a welder nearby trebles each pixel's noise while it runs."""
    added_c = np.sqrt(3**2 - 1) * canvas.options.noise

    def burst(span: tuple[float, float]) -> None:
        canvas.in_view(
            lambda scan, view: added_c * fade(scan, span, 3) * rng.standard_normal((len(scan), len(view))),
            span,
        )

    free_from = -np.inf
    for start, stop in canvas.episodes(rng, every=1500, lasting=(100, 800)):
        if start >= free_from:
            burst((start, stop))
            free_from = stop


def mains_hum(canvas: Canvas, rng: Generator) -> None:
    """An earth loop adds the mains frequency and its double. The mirror turns at nearly a multiple of these,
    so they alias into slow bands that creep across the scans."""
    hertz = rng.choice([50, 60]) + rng.uniform(-0.3, 0.3)
    hum, double, amplitude_c = (
        wave(rng, RATE_HZ / hertz),
        wave(rng, RATE_HZ / hertz / 2),
        rng.uniform(0.7, 1.5),
    )
    canvas.in_view(
        lambda scan, view: amplitude_c * (hum(time := scan + SWEEP_SHARE * view) + 0.4 * double(time))
    )


def mirror_facets(canvas: Canvas, rng: Generator) -> None:
    """Each face of a polygon mirror has its own dirt, so a pattern repeats every few scans."""
    facets = int(rng.choice([3, 4, 6, 8]))
    loss_c, slope_c = rng.uniform(0, 3, facets), rng.uniform(-1.5, 1.5, facets)
    canvas.in_view(
        lambda scan, view: loss_c[facet := scan.astype(int) % facets] + slope_c[facet] * (view - 0.5),
        hides=True,
    )


def recalibration(canvas: Canvas, rng: Generator) -> None:
    """The offset drifts as the housing warms, and jumps back when the scanner reads its inner reference."""
    period, drift_c, phase = rng.uniform(800, 2500), rng.choice([-1, 1]) * rng.uniform(0.3, 0.7), rng.random()
    canvas.in_view(lambda scan, view: drift_c * ((scan / period + phase) % 1))


def popcorn(canvas: Canvas, rng: Generator) -> None:
    """A flaw in the amplifier switches its offset between two values, at random times."""
    size_c, dwell = rng.uniform(0.4, 1), rng.uniform(10, 80)
    high = np.cumsum(rng.random(len(canvas.image)) < 1 / dwell) % 2
    canvas.in_view(lambda scan, view: size_c * high[scan.astype(int)])


def pixel_drift(canvas: Canvas, rng: Generator) -> None:
    """Each pixel of a camera drifts in its own way, until the next correction sets them all right at once."""
    period, phase = rng.uniform(1000, 3000), rng.random()
    drift_c = rng.uniform(0.5, 1.5) * rng.standard_normal(canvas.options.width)
    canvas.in_view(lambda scan, view: drift_c * ((scan / period + phase) % 1))


def gain_wobble(canvas: Canvas, rng: Generator) -> None:
    """The detector's cooler holds its temperature only loosely, and the gain follows."""
    loss_c = rng.uniform(0.3, 0.8) * correlated_noise(rng, len(canvas.image), rng.uniform(50, 300))
    canvas.in_view(lambda scan, view: loss_c[scan.astype(int)], hides=True)


def lost_packets(canvas: Canvas, rng: Generator) -> None:
    """A scan travels in several packets. While the network is busy, some of them never arrive."""
    packets, share = int(rng.integers(3, 9)), rng.uniform(0.05, 0.3) * canvas.options.nuisance_strength
    packet_of = (canvas.view * packets).astype(int)
    for start, stop in canvas.episodes(rng, every=800, lasting=(50, 600)):
        scans = canvas.image[max(int(start), 0) : max(int(stop), 0)]
        scans[(rng.random((len(scans), packets)) < share)[:, packet_of]] = np.nan


def spikes(canvas: Canvas, rng: Generator) -> None:
    """Switching contactors throw single readings far off, up or down, with a heavy tail."""
    count = rng.poisson(rng.uniform(0.0005, 0.003) * canvas.image.size)
    size_c = np.minimum(5 * (1 + rng.pareto(1.5, count)), 100) * rng.choice([-1, 1], count)
    canvas.image.flat[rng.integers(canvas.image.size, size=count)] += canvas.gain * size_c


def rounding(canvas: Canvas, rng: Generator) -> None:
    """A quiet scanner sends 8 bits. Its noise is too small to hide the steps, so drift becomes stairs."""
    step_c = BYTE_STEP_C * canvas.gain
    np.multiply(np.rint(canvas.image / step_c), step_c, out=canvas.image)


def repeated_scans(canvas: Canvas, rng: Generator) -> None:
    """A gateway asks for scans faster than the scanner makes them, and gets most two or three times."""
    polls = 1 + rng.uniform(0.5, 2) * canvas.options.nuisance_strength
    made = np.floor(canvas.clock / polls)
    canvas.image[:] = canvas.image[np.searchsorted(made, made)]


def frozen_scans(canvas: Canvas, rng: Generator) -> None:
    """A camera closes its shutter to calibrate itself, or its link stalls.

    The last scan is then sent again and again.
    """
    for start, stop in canvas.episodes(rng, every=1200, lasting=(10, 50)):
        if start >= 0:
            lasting = round((stop - start) * canvas.options.nuisance_strength)
            canvas.image[int(start) : int(start) + lasting] = canvas.image[int(start)]


IN_SCANNER = (
    flicker,
    noise_bursts,
    mains_hum,
    mirror_facets,
    recalibration,
    popcorn,
    pixel_drift,
    gain_wobble,
    lost_packets,
    spikes,
    rounding,
    repeated_scans,
    frozen_scans,
)
