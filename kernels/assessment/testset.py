"""One score for many coils."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_RESAMPLES = 2000


class SetScore(NamedTuple):
    """As a tuple it ranks by the geometric mean, and breaks ties by the arithmetic one."""

    geometric_mean: float
    arithmetic_mean: float
    zeros: int
    """One coil that scores 0 makes the geometric mean 0."""
    coils: int


def summarise(scores: Sequence[float]) -> SetScore:
    count = len(scores)
    if not count:
        raise ValueError("a test set needs at least one scored coil")
    zeros = sum(1 for score in scores if score == 0)
    geometric = 0.0 if zeros else math.exp(math.fsum(map(math.log, scores)) / count)
    return SetScore(geometric, math.fsum(scores) / count, zeros, count)


def bootstrap_interval(scores: Sequence[float], geometric: bool = True) -> tuple[float, float] | None:
    """The 95% percentile interval of the mean under resampling of the coils. Seeded; None for one coil."""
    import numpy as np

    if len(scores) < 2:
        return None
    values = np.sort(np.asarray(scores, float))  # so that the coils' order does not matter
    if geometric:
        with np.errstate(divide="ignore"):
            values = np.log(values)
    rng = np.random.default_rng(0)
    rows = min(max(2**18 // len(values), 1), _RESAMPLES)  # a block at a time keeps memory flat
    blocks = range(math.ceil(_RESAMPLES / rows))
    means = np.concatenate([rng.choice(values, (rows, len(values))).mean(axis=1) for _ in blocks])
    low, high = np.quantile(np.exp(means) if geometric else means, [0.025, 0.975])
    return float(low), float(high)
