"""The projection of a whole coil, by the same step that a live line runs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coilscan.kernels.operators import DEFAULT_LENGTH, create_operator
from coilscan.kernels.operators.base import half_length


def projection(
    image: ArrayLike,
    length: int = DEFAULT_LENGTH,
    *,
    algorithm: str = "boxcar",
    scale: float = 1.0,
    no_reading: float | None = None,
) -> NDArray[np.float64]:
    """One value a scan: the root of the mean squared gradient over its pixels, in °C.

    `image` is (scans, pixels), or 1-D for one pixel, of any real type; °C = sample × `scale`. NaN, the
    infinities and `no_reading` are left out of each mean. The result is NaN where the operator overhangs an
    end of the coil, and where no pixel has a reading on both sides.
    """
    scans = np.asarray(image)
    if scans.dtype.kind not in "biuf":
        raise ValueError(f"image must hold real numbers, not {scans.dtype}")
    if np.ma.is_masked(image):
        raise ValueError("image is a masked array: fill it first, with NaN for no reading")
    if scans.ndim == 1:
        scans = scans[:, np.newaxis]
    if scans.ndim != 2 or scans.shape[1] == 0:
        raise ValueError(f"image must be (scans, pixels) with at least one pixel, or 1-D, not {scans.shape}")
    half_length(length, 1)
    # A coil shorter than the operator has no projection, and needs no window of that size to show it.
    length = min(length, max(len(scans) + 1, 3) | 1)
    operator = create_operator(algorithm, scans.shape[1], scans.dtype, length=length, no_reading=no_reading)
    if operator.picks_edges:
        raise ValueError(f"algorithm {algorithm!r} has no projection")
    values = operator.advance(scans, np.empty(len(scans) + operator.lag))
    values[len(scans) :] = np.nan
    if scale != 1:
        values *= abs(scale)
    return values[operator.lag :]
