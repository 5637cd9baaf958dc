"""Nuisances in the steel or on its surface. They move with it: sideways, and at the line's speed."""

import numpy as np
from numpy.random import Generator

from coilscan.simulators.chance import Floats
from coilscan.simulators.nuisances.canvas import Canvas, bell, fade, ripple, wave


def eccentricity(canvas: Canvas, rng: Generator) -> None:
    """Backup rolls that run out of true squeeze harder once a turn, and the work becomes heat. The upper and
    the lower roll differ a little in diameter, so they beat. A roll that is oval adds a second harmonic."""
    period, amplitude_c, tilt = rng.uniform(110, 220), rng.uniform(1, 2), rng.uniform(-0.2, 0.2)
    upper, lower, oval = (wave(rng, period * ratio) for ratio in (1, rng.uniform(1.01, 1.04), 0.5))
    canvas.on_strip(
        lambda along, across: (
            amplitude_c * (0.9 * upper(along) + 0.3 * lower(along) + 0.15 * oval(along)) * (1 + tilt * across)
        )
    )


def skid_marks(canvas: Canvas, rng: Generator) -> None:
    """The slab lay on water-cooled skids in the furnace. Rolling stretches their shadows into long waves,
    whose troughs are narrower than their crests. The skids are not quite evenly spaced."""
    period, amplitude_c = rng.uniform(400, 900), rng.uniform(1, 2.5)
    skids, uneven = wave(rng, period), ripple(rng, 3 * period, 8 * period)

    def shadows(along: Floats, across: Floats) -> Floats:
        swing = skids(along + 0.1 * period * uneven(along))
        return amplitude_c * (swing - 0.2 * swing**2)

    canvas.on_strip(shadows)


def blotches(canvas: Canvas, rng: Generator) -> None:
    """Oxide of uneven thickness changes the emissivity in broad, short patches."""

    def blotch(span: tuple[float, float]) -> None:
        size_c = rng.choice([-1, 1]) * rng.uniform(0.7, 1.5)
        centre, width = rng.uniform(-1, 1), rng.uniform(0.5, 1.5)
        canvas.on_strip(lambda along, across: size_c * fade(along, span) * bell(across - centre, width), span)

    for span in canvas.episodes(rng, every=40, lasting=(20, 100)):
        blotch(span)


def oil_streaks(canvas: Canvas, rng: Generator) -> None:
    """Rolling draws oil or scale out into thin lines. Both radiate more than bright steel, but thick scale
    also insulates, so a line may read warm or cold."""

    def streak(span: tuple[float, float]) -> None:
        size_c, flank = rng.choice([-1, 1]) * rng.uniform(2, 7), rng.uniform(3, 25)
        centre, width = rng.uniform(-0.95, 0.95), rng.uniform(0.02, 0.05)
        canvas.on_strip(
            lambda along, across: size_c * fade(along, span, flank) * bell(across - centre, width), span
        )

    for span in canvas.episodes(rng, every=250, lasting=(50, 600)):
        streak(span)


def wavy_edges(canvas: Canvas, rng: Generator) -> None:
    """Borders that were rolled longer than the middle buckle into waves of 1-3 m. The emissivity falls as the
    surface tilts away from the scanner. The waves grow and shrink with the strip's tension."""
    period, amplitude_c, reach = rng.uniform(5, 15), rng.uniform(2, 5), rng.uniform(0.1, 0.25)
    tension = ripple(rng, 400, 3000)
    left, right = wave(rng, period), wave(rng, period * rng.uniform(0.9, 1.1))

    def tilted(along: Floats, across: Floats) -> Floats:
        tilt: Floats = np.where(across < 0, left(along), right(along))
        near_border: Floats = np.exp(-np.abs(np.abs(across) - 1) / reach)
        return amplitude_c * (0.6 + 0.4 * tension(along)) * (tilt - 0.3) * near_border

    canvas.on_strip(tilted)


def rivulets(canvas: Canvas, rng: Generator) -> None:
    """Coolant that gets past a wiper rides on the strip as a thin, winding stream, until it runs off."""

    def rivulet(span: tuple[float, float]) -> None:
        depth_c, centre, width = rng.uniform(3, 8), rng.uniform(-0.8, 0.8), rng.uniform(0.03, 0.08)
        winding, thickness = ripple(rng, 60, 400), ripple(rng, 8, 40)

        def water(along: Floats, across: Floats) -> Floats:
            film = fade(along, span, 20) * (0.7 + 0.3 * thickness(along))
            return -depth_c * film * bell(across - centre - 0.2 * winding(along), width)

        canvas.on_strip(water, span)

    for span in canvas.episodes(rng, every=700, lasting=(80, 400)):
        rivulet(span)


def hunting(canvas: Canvas, rng: Generator) -> None:
    """The cooling's controller hunts: a valve opens and shuts around its set point, and the strip follows
    in straight ramps. The header cools one side a little more than the other."""
    amplitude_c, period, tilt = rng.uniform(0.6, 1.2), rng.uniform(250, 600), rng.uniform(-0.4, 0.4)
    valve, uneven = wave(rng, period), ripple(rng, 2 * period, 6 * period)

    def ramps(along: Floats, across: Floats) -> Floats:
        triangle = np.arcsin(valve(along + 0.2 * period * uneven(along))) / (np.pi / 2)
        return amplitude_c * triangle * (1 + tilt * across)

    canvas.on_strip(ramps)


def scale_flakes(canvas: Canvas, rng: Generator) -> None:
    """Scale that has lifted from the steel cools fast. It comes off in clusters of small, dark flakes."""

    def flake(start: float, centre: float) -> None:
        depth_c, width, span = rng.uniform(5, 25), rng.uniform(0.04, 0.2), (start, start + rng.uniform(3, 25))
        canvas.on_strip(
            lambda along, across: -depth_c * fade(along, span, 2) * bell(across - centre, width), span
        )

    for start, stop in canvas.episodes(rng, every=900, lasting=(100, 500)):
        lane = rng.uniform(-0.8, 0.8)
        for place in rng.uniform(start, stop, rng.poisson((stop - start) / 20)):
            flake(place, rng.normal(lane, 0.2))


def looper_swings(canvas: Canvas, rng: Generator) -> None:
    """A looper that is knocked swings a few times before it settles. The tension swings with it, and so does
    the heat that the next stand's work adds."""
    period = rng.uniform(40, 120)

    def ringing(start: float, stop: float) -> None:
        size_c: float = rng.choice([-1, 1]) * rng.uniform(1, 2.5)

        def swings(along: Floats, across: Floats) -> Floats:
            left = (stop - along) / (stop - start)
            swing: Floats = np.sin(2 * np.pi * (along - start) / period)
            return size_c * left**2 * swing

        canvas.on_strip(swings, (start, stop))

    for span in canvas.episodes(rng, every=1000, lasting=(3 * period, 6 * period)):
        ringing(*span)


def snaking(canvas: Canvas, rng: Generator) -> None:
    """Strip that snakes through the stands is rolled harder on one side and then on the other."""
    border_c, sway = rng.uniform(1, 2.5), ripple(rng, 300, 1200)
    canvas.on_strip(lambda along, across: border_c * sway(along) * across)


def spray_pulses(canvas: Canvas, rng: Generator) -> None:
    """A header that is flushed at fixed times leaves a cool band, over as much of the width as it reaches."""
    period, lasting, depth_c = rng.uniform(300, 700), rng.uniform(20, 60), rng.uniform(2, 5)
    phase, centre, width = rng.uniform(0, period), rng.uniform(-0.5, 0.5), rng.uniform(0.8, 4)
    canvas.on_strip(
        lambda along, across: (
            -depth_c * fade((along + phase) % period, (0, lasting), 6) * bell(across - centre, width)
        )
    )


def weld_seams(canvas: Canvas, rng: Generator) -> None:
    """Where two lengths were welded end to end, a hot line crosses the strip. Its heat spreads behind it."""
    period, size_c, spread = rng.uniform(800, 2000), rng.uniform(6, 20), rng.uniform(3, 12)
    phase = rng.uniform(0, period)
    canvas.on_strip(lambda along, across: size_c * np.exp(-((along + phase) % period) / spread))


def rundown(canvas: Canvas, rng: Generator) -> None:
    """The head is chilled by cold rolls, and the tail has waited longest. The borders lose most."""
    head_c, tail_c, reach = rng.uniform(2, 6), rng.uniform(3, 10), rng.uniform(300, 1000)
    last = canvas.along[-1]

    def loss(along: Floats, across: Floats) -> Floats:
        lost: Floats = head_c * np.exp(-np.abs(along) / reach) + tail_c * np.exp((along - last) / (3 * reach))
        return -lost * (1 + 0.4 * across**2)

    canvas.on_strip(loss)


def coiler_wraps(canvas: Canvas, rng: Generator) -> None:
    """Strip from a coil is cooler once a turn, where it lay on the saddle. The turns get shorter."""
    first, depth_c, tilt = rng.uniform(40, 90), rng.uniform(1.5, 3), rng.uniform(-0.5, 0.5)
    turn, last = wave(rng, first), max(canvas.along[-1], 1.0)

    def marks(along: Floats, across: Floats) -> Floats:
        cooled: Floats = np.maximum(turn(along * (1 + 0.5 * along / last)), 0) ** 2
        return -depth_c * cooled * (1 + tilt * across)

    canvas.on_strip(marks)


def water_pools(canvas: Canvas, rng: Generator) -> None:
    """Water gathers in the hollows of a buckled strip, and rides along in round pools."""
    lane = rng.uniform(-0.6, 0.6)

    def pool(span: tuple[float, float]) -> None:
        depth_c, centre, width = rng.uniform(3, 8), rng.normal(lane, 0.15), rng.uniform(0.2, 0.6)

        def water(along: Floats, across: Floats) -> Floats:
            away = ((2 * along - sum(span)) / (span[1] - span[0])) ** 2 + (2 * (across - centre) / width) ** 2
            depth: Floats = np.sqrt(np.maximum(1 - away, 0))
            return -depth_c * depth

        canvas.on_strip(water, span)

    for span in canvas.episodes(rng, every=350, lasting=(15, 80)):
        pool(span)


ON_STRIP = (
    eccentricity,
    skid_marks,
    blotches,
    oil_streaks,
    wavy_edges,
    rivulets,
    hunting,
    scale_flakes,
    looper_swings,
    snaking,
    spray_pulses,
    weld_seams,
    rundown,
    coiler_wraps,
    water_pools,
)
