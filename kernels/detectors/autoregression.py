"""Fits an autoregression: the terms that predict each sample of a series from those before it.

Schur's recursion turns the series' covariances into reflection coefficients. Unlike Levinson's it needs no
sums, so each of its steps is one operation on lanes. Only the coefficients that stand out from chance then
become terms.
"""

from typing import Any

import numpy as np

from coilscan.kernels.jit.compile import helper
from coilscan.kernels.jit.records import record
from coilscan.kernels.jit.simd import (
    LANES,
    add_product,
    cast,
    first_lane,
    lane_numbers,
    load,
    rearranging,
    store,
    where,
)

MOST_SAMPLES, MOST_ORDER = 256, 2 * LANES - 1
CHANCE_POWER = 1.5
"""What a coefficient's square, times the number of samples, must exceed to count at all."""
PRIOR_SAMPLES = 8.0
"""White noise of variance 1 is assumed with the weight of so many samples."""

AUTOREGRESSION = record(
    tables={"samples": (1, MOST_SAMPLES + 2 * LANES)},
    parts=dict.fromkeys(("reflections", "terms"), (np.float64, (MOST_ORDER + 1,))),
    whole="order",
)
"""The caller fills `samples`. The `terms` after `order` are not used."""

_following = rearranging(range(1, LANES + 1))


@helper
def _reflections(model: Any, count: int, order: int, added: float) -> float:
    """Fill `reflections`, with `added` on the sum of the squares. Returns that sum."""
    samples = model.samples
    low = high = cast(0.0, samples)
    store(samples, 0, count, low)
    store(samples, 0, count + LANES, high)
    for index in range(count):
        sample = samples[0, np.uintp(index)]
        low = add_product(low, load(samples, 0, index), sample)
        high = add_product(high, load(samples, 0, index + LANES), sample)
    low = where(lane_numbers() == 0, cast(np.float64(first_lane(low)) + added, samples), low)
    squares, near, far = first_lane(low), low, high
    for step in range(1, order + 1):
        near, far = _following(near, far), _following(far, cast(0.0, samples))
        reflection = np.float32(min(max(-first_lane(near) / first_lane(low), -0.999), 0.999))
        near, low = add_product(near, low, reflection), add_product(low, near, reflection)
        far, high = add_product(far, high, reflection), add_product(high, far, reflection)
        model.reflections[step] = reflection
    return squares


@helper
def fit_terms(model: Any, count: int, order: int, white: float) -> float:
    """Fit `terms` to `count` samples, plus white noise of variance `white`. Returns the error's variance."""
    terms, reflections = model.terms, model.reflections
    error, samples = _reflections(model, count, order, PRIOR_SAMPLES + count * white), count + PRIOR_SAMPLES
    model.order, terms[0] = 0, 1.0
    for step in range(1, order + 1):
        beside = reflections[step - 1] ** 2 + reflections[min(step + 1, order)] ** 2
        power, terms[step] = samples * (beside / 4 + reflections[step] ** 2 / 2), 0.0
        if power > CHANCE_POWER:
            kept = 1 - CHANCE_POWER / power
            model.order, reflection = step, kept * reflections[step]
            error *= 1 - (2 - kept) * reflection * reflections[step]
            for low in range(step // 2 + 1):
                first, last = terms[np.uintp(low)], terms[np.uintp(step - low)]
                terms[np.uintp(low)] = first + reflection * last
                terms[np.uintp(step - low)] = last + reflection * first
    return error / samples
