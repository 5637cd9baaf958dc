"""Nuisances of the mill and its air. They follow the clock, and do not sway with the strip."""

import numpy as np
from numpy.random import Generator

from coilscan.simulators.chance import Floats, correlated_noise
from coilscan.simulators.nuisances.canvas import Canvas, bell, fade, ripple, wave
from coilscan.simulators.options import RATE_HZ


def nozzle_streaks(canvas: Canvas, rng: Generator) -> None:
    """Worn or clogged nozzles leave stripes at the header's pitch. The stripes stay where the nozzles are
    while the strip wanders beneath them, and all of them breathe with the pump's pressure."""
    nozzles = int(rng.integers(12, 30))
    excess_c = rng.uniform(-4, 4, nozzles) * (rng.random(nozzles) < 0.4)
    stripes = sum(c * bell(canvas.view - (n + 0.5) / nozzles, 0.6 / nozzles) for n, c in enumerate(excess_c))
    pressure = ripple(rng, 100, 1500)
    canvas.in_view(lambda scan, view: stripes * (1 + 0.25 * pressure(scan)), hides=True)


def flutter(canvas: Canvas, rng: Generator) -> None:
    """A free span of strip flaps and twists at a few hertz, in bouts. Its angle to the scanner changes, and
    with it the emissivity."""
    amplitude_c, bouts = rng.uniform(1, 2), ripple(rng, 300, 2000)
    flap, twist = (wave(rng, RATE_HZ / rng.uniform(2, 8)) for _ in range(2))

    def swing(scan: Floats, view: Floats) -> Floats:
        return amplitude_c * (0.5 + 0.5 * bouts(scan)) * (flap(scan) + (2 * view - 1) * twist(scan))

    canvas.in_view(swing, hides=True)


def reflections(canvas: Canvas, rng: Generator) -> None:
    """Bright steel mirrors a furnace's mouth or a heater, at one angle of the view. The flames flicker, and
    a door or a passing crane uncovers them for some seconds at a time."""
    size_c, centre, width = rng.uniform(1, 2), rng.uniform(0.15, 0.85), rng.uniform(0.08, 0.2)
    flames = ripple(rng, 8, 50)

    def glare(span: tuple[float, float]) -> None:
        canvas.in_view(
            lambda scan, view: (
                size_c * fade(scan, span, 60) * (1 + 0.5 * flames(scan)) * bell(view - centre, width)
            ),
            span,
        )

    for span in canvas.episodes(rng, every=1200, lasting=(150, 700)):
        glare(span)


def steam_clouds(canvas: Canvas, rng: Generator) -> None:
    """Thin, billowing clouds absorb some of the radiation while the draught carries them across the view."""
    draught = rng.choice([-1, 1])

    def cloud(span: tuple[float, float]) -> None:
        depth_c, centre, width = rng.uniform(3, 12), rng.uniform(0, 1), rng.uniform(0.15, 0.45)
        speed, billows = draught * rng.uniform(0.002, 0.012), ripple(rng, 0.08, 0.4)

        def density(scan: Floats, view: Floats) -> Floats:
            offset = view - centre - speed * (scan - sum(span) / 2)
            return depth_c * fade(scan, span) * bell(offset, width) * (1 + 0.3 * billows(offset))

        canvas.in_view(density, span, hides=True)

    for span in canvas.episodes(rng, every=300, lasting=(10, 60)):
        cloud(span)


def dirty_window(canvas: Canvas, rng: Generator) -> None:
    """A splash lands on the scanner's window at once and dries slowly. It is out of focus, so it dims a
    band of pixels a little."""

    def splash(start: float, stop: float) -> None:
        depth_c, centre, width = rng.uniform(1, 3), rng.uniform(0, 1), rng.uniform(0.03, 0.08)
        canvas.in_view(
            lambda scan, view: depth_c * (stop - scan) / (stop - start) * bell(view - centre, width),
            (start, stop),
            hides=True,
        )

    for span in canvas.episodes(rng, every=1000, lasting=(500, 4000)):
        splash(*span)


def vibration(canvas: Canvas, rng: Generator) -> None:
    """The scanner's bracket shakes with the stand, so each scan lands a little to one side."""
    shake = wave(rng, RATE_HZ / rng.uniform(7, 30))(canvas.clock) + 0.3 * rng.standard_normal(
        len(canvas.image)
    )
    width = canvas.options.width
    shifts = shake * rng.uniform(0.004, 0.012) * canvas.options.nuisance_strength * width
    pixels = np.arange(width)
    for scan, shift in zip(canvas.image, shifts, strict=True):
        scan[:] = np.interp(pixels + shift, pixels, scan)


def fumes(canvas: Canvas, rng: Generator) -> None:
    """Burnt oil rises as smoke that never quite clears. Eddies of all sizes carry it across the view."""
    depth_c, draught = rng.uniform(1, 3), rng.choice([-1, 1]) * rng.uniform(0.003, 0.02)
    eddies, puffs = ripple(rng, 0.2, 3), ripple(rng, 30, 600)
    canvas.in_view(
        lambda scan, view: depth_c * (1 + eddies(view - draught * scan)) * (1 + puffs(scan)) / 4, hides=True
    )


def swinging_hose(canvas: Canvas, rng: Generator) -> None:
    """A hose or a chain hangs near the window, far out of focus, and sways in the draught."""
    depth_c, centre, width = rng.uniform(2, 6), rng.uniform(0.1, 0.9), rng.uniform(0.04, 0.1)
    swing, gusts = wave(rng, RATE_HZ * rng.uniform(0.8, 2.5)), ripple(rng, 500, 3000)
    canvas.in_view(
        lambda scan, view: depth_c * bell(view - centre - 0.03 * (1 + gusts(scan)) * swing(scan), width),
        hides=True,
    )


def shimmer(canvas: Canvas, rng: Generator) -> None:
    """Hot, moist air rises in front of the strip. Each of its cells dims a band for a few scans."""
    cells, size_c = int(rng.integers(4, 12)), rng.uniform(0.5, 1.2)
    dimming = np.transpose(
        [correlated_noise(rng, len(canvas.image), rng.uniform(3, 15)) for _ in range(cells)]
    )
    bands = bell(canvas.view - (np.arange(cells)[:, None] + 0.5) / cells, 1.2 / cells)
    canvas.in_view(lambda scan, view: size_c * dimming[scan[:, 0].astype(int)] @ bands, hides=True)


def crane_shadow(canvas: Canvas, rng: Generator) -> None:
    """Bright steel mirrors the hall's warm roof. A crane passes under the roof, and its shadow crosses the
    view."""
    depth_c, width = rng.uniform(1.5, 3), rng.uniform(0.15, 0.3)

    def shadow(span: tuple[float, float]) -> None:
        speed = rng.choice([-1, 1]) * (1 + 3 * width) / (span[1] - span[0])
        canvas.in_view(
            lambda scan, view: depth_c * bell(view - 0.5 - speed * (scan - sum(span) / 2), width),
            span,
            hides=True,
        )

    for span in canvas.episodes(rng, every=1500, lasting=(150, 500)):
        shadow(span)


IN_VIEW = (
    nozzle_streaks,
    flutter,
    reflections,
    steam_clouds,
    dirty_window,
    vibration,
    fumes,
    swinging_hose,
    shimmer,
    crane_shadow,
)
