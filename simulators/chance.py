"""Randomness for one coil. Every cause has a stream of its own, so switching one never alters another."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Image = NDArray[np.float32]


@dataclass(frozen=True)
class Chance:
    seed: int
    index: int

    def of(self, cause: str) -> Generator:
        key = (self.index, zlib.crc32(cause.encode()))
        return Generator(SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def meander(rng: Generator, along: Floats, shortest: float, longest: float) -> Floats:
    """A smooth random curve of deviation 1 with periods in a range, however `along` is sampled."""
    waves = 6
    curve = np.zeros(len(along))
    for _ in range(waves):
        curve += np.sin(2 * np.pi * (along / log_uniform(rng, shortest, longest) + rng.random()))
    return curve / math.sqrt(waves / 2)


def correlated_noise(rng: Generator, count: int, memory_scans: float) -> Floats:
    """Noise of deviation 1 whose correlation falls to 1/e in `memory_scans`."""
    response = np.exp(-np.arange(round(6 * memory_scans)) / memory_scans)
    white = rng.standard_normal(count + len(response) - 1)
    return np.convolve(white, response / np.linalg.norm(response), mode="valid")


def smoothstep(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)
