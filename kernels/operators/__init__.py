"""Gradient operators along the coil, with their projection, and region merging.

Each algorithm is a subclass of `base.Operator` in a module of its own, imported and compiled only when
chosen. To add one, write its module and add its line to ALGORITHMS.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from coilscan.kernels.operators.base import Operator

ALGORITHMS = {
    "boxcar": "boxcar.BoxCar",
    "fdog": "gaussian.FDoG",
    "log": "laplacian.LoG",
    "merge": "merge.RegionMerging",
}
DEFAULT_LENGTH = 161


def create_operator(algorithm: str, width: int, dtype: "DTypeLike", **settings: Any) -> "Operator":
    """A fresh operator for scans of `width` samples. It takes from `settings` those that it knows."""
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
    module, name = ALGORITHMS[algorithm].split(".")
    operator: Operator = getattr(import_module(f"{__name__}.{module}"), name)(width, dtype, **settings)
    operator.width = width
    return operator
