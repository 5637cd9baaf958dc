"""The picker's examples: the candidates that the real detector meets on simulated coils."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from coilscan.kernels.detectors.features import FEATURES
from coilscan.kernels.detectors.learned import EXAMPLE_COLUMNS, LearnedDetector
from coilscan.kernels.detectors.picker import as_table
from coilscan.kernels.detectors.protocol import CleanStrip
from coilscan.kernels.jit.records import Table
from coilscan.kernels.samples import Scanner
from coilscan.kernels.settings import Settings
from coilscan.kernels.whole_coil import CleanCoil
from coilscan.simulators import SimOptions, simulate_coil
from coilscan.simulators.chance import Chance, log_uniform
from coilscan.simulators.random_coils import random_coil

SIMULATOR_SHARE = 0.4
"""Of the coils. The rest are random coils."""
LASTING = ("reflections", "dirty_window", "recalibration", "pixel_drift")
"""These step as a change does. They are kept faint beside the noise, or the picker would miss real ones."""
TAUGHT = (
    *LASTING, "eccentricity", "skid_marks", "blotches", "oil_streaks", "steam_clouds", "flicker",
    "noise_bursts", "scale_flakes", "spray_pulses", "spikes", "repeated_scans", "frozen_scans", "close_edges",
)  # fmt: skip
"""The other nuisances are never switched on, so they stay a fair test."""
MOST_EXAMPLES = 1000
TOLERANCE_PER_RAMP = 0.08
NEAR_LENGTHS = 0.06
"""A candidate is an edge if it lies this near to one, or within the middle part of its ramp."""
SIZE_FACTOR = 3.0
"""One that is so much larger or smaller than the edge there has fitted something else."""


class Lesson(NamedTuple):
    strip: CleanStrip
    scans: int
    settings: Settings
    positions: list[int]
    ramps: list[int]
    sizes: list[float]


def _mill(rng: Generator, seed: int) -> SimOptions:
    nuisances = rng.choice(TAUGHT, rng.choice(4, p=(0.15, 0.45, 0.28, 0.12)), replace=False).tolist()
    strength, noise = log_uniform(rng, 0.6, 1.7), log_uniform(rng, 0.4, 1.8)
    harsh = rng.random() < (0.25 if nuisances else 0.9)
    framed = {"floor": 0.2, "wander": 0.03, "mixed_pixels": 1.5} if not harsh and rng.random() < 0.3 else {}
    return SimOptions(
        seed=seed,
        scans=5000,
        width=int(rng.choice([16, 48, 64, 96, 130, 130, 130, 256])),
        preset="harsh" if harsh else "clean",
        temperatures=(850, 1100) if rng.random() < 0.3 else (100, 200),
        noise=noise,
        nuisances=tuple(nuisances),
        nuisance_strength=strength if set(LASTING).isdisjoint(nuisances) else min(strength, 1.1 * noise),
        **framed,  # type: ignore[arg-type]
    )


def lessons(seed: int, index: int) -> Iterator[Lesson]:
    """A coil through the real cleaning, and again from its tail, which costs far less than a new coil."""
    rng, distance = Chance(seed, index).of("lesson"), None
    if rng.random() < SIMULATOR_SHARE:
        coil = simulate_coil(_mill(rng, seed), index)
        image, distance, settings = coil.image, coil.distance, Settings()
        positions, sizes = coil.positions, [edge.size for edge in coil.edges]
        ramps = [round(edge.ramp / _pace(coil.metres, edge.position)) for edge in coil.edges]
    else:
        drawn = random_coil(seed, index)
        image, settings = drawn.image, Settings(length=drawn.length)
        positions, ramps, sizes = drawn.positions, drawn.ramps, drawn.sizes
    for from_tail in False, True:
        if from_tail:
            image, positions = image[::-1].copy(), [len(image) - position for position in positions]
            distance = None if distance is None else distance[-1] - distance[::-1]
        clean = CleanCoil(image, distance, Scanner(image.shape[1]), settings)
        yield Lesson(clean.strip(settings), clean.count, settings, positions, ramps, sizes)


def _pace(metres: Table, position: int) -> float:
    moves = np.diff(metres)
    return max(float(moves[max(position - 20, 0) : position + 20].mean() / moves[moves > 0].mean()), 0.3)


def examples(taught: Lesson, weights: Table) -> tuple[Table, Table]:
    """The features of each candidate that a detector with these weights looks at, and the truth of each.

    That is whether it is an edge; and, in units of the error that would be tolerated, how far the edge is
    from it and how long its ramp is.
    """
    detector = LearnedDetector(taught.strip, taught.settings, weights=as_table(weights))
    detector.examples = np.zeros((MOST_EXAMPLES, EXAMPLE_COLUMNS), np.float32)
    detector.advance(taught.scans, True)
    rows = detector.examples[: detector.state["examples"]]
    reach = NEAR_LENGTHS * taught.settings.window + 1 + 0.4 * np.array(taught.ramps)
    truths = np.zeros((len(rows), 3), np.float32)
    if taught.positions:
        errors = np.array(taught.positions) - rows[:, FEATURES, None]
        nearest = np.argmin(abs(errors) / reach, axis=1)
        error, ramp = errors[np.arange(len(rows)), nearest], rows[:, FEATURES + 1]
        tolerance = 1.5 + TOLERANCE_PER_RAMP * np.array(taught.ramps)[nearest]
        alike = abs(np.log(rows[:, FEATURES + 2] / np.array(taught.sizes)[nearest])) < np.log(SIZE_FACTOR)
        truths[:] = np.transpose(
            [alike & (abs(error) <= reach[nearest]), error / tolerance, ramp / tolerance]
        )
    return rows[:, :FEATURES].copy(), truths


def examples_of(seed: int, weights: Table, index: int) -> tuple[Table, Table]:
    features, truths = zip(*(examples(taught, weights) for taught in lessons(seed, index)), strict=True)
    return np.concatenate(features), np.concatenate(truths)
