"""Student's t for whole degrees of freedom, where it is a finite series in the angle atan(t / √dof).

(Abramowitz and Stegun, 26.7.3 and 26.7.4.) Loading scipy.special for these two functions would cost
more than all the rest of a scorer's start-up. `dof=None` is the normal distribution.
"""

import math
from functools import lru_cache


def two_sided_tail(t: float, dof: int | None) -> float:
    """The probability of lying more than t ≥ 0 from the centre."""
    if dof is None:
        return math.erfc(t / math.sqrt(2))
    angle = math.atan(t / math.sqrt(dof))
    cosine = math.cos(angle)
    odd = dof % 2
    term, series = (cosine if odd else 1.0), 0.0
    for power in range(odd, dof - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


@lru_cache(maxsize=1024)
def half_width(confidence: float, dof: int | None) -> float:
    """The t for which the interval ±t holds this share of the distribution, by bisection."""
    low, high = 0.0, 1.0
    while two_sided_tail(high, dof) > 1 - confidence and high < 1e18:
        low, high = high, 2 * high
    while low < (middle := (low + high) / 2) < high:
        if two_sided_tail(middle, dof) > 1 - confidence:
            low = middle
        else:
            high = middle
    return high
