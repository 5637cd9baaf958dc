"""The one check that every position passes on its way into the assessment."""

from collections.abc import Iterable
from typing import Any

MAX_POSITION_SCANS = 2.0**53  # beyond it, float64 no longer tells scans apart


def as_positions(values: Iterable[Any], what: str) -> list[float]:
    """Plain Python numbers, in the given order: numpy's are slow one by one, and its unsigned ones wrap."""
    try:
        positions = list(values.tolist() if hasattr(values, "tolist") else values)
        for index, value in enumerate(positions):
            if type(value) is not int and type(value) is not float:
                value = positions[index] = value.item() if hasattr(value, "item") else value
            if not -MAX_POSITION_SCANS <= value <= MAX_POSITION_SCANS:
                raise ValueError(f"{what}: {value!r} is not a position")
    except TypeError:
        raise ValueError(f"{what} must be a list of numbers") from None
    return positions
