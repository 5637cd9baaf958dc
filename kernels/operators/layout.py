"""Copies scans of any layout into the row order that kernels take."""

from typing import Any

from coilscan.kernels.jit.compile import frozen, helper, step
from coilscan.kernels.jit.records import Table
from coilscan.kernels.jit.simd import LANES, fetch, load, rearranging, store

BAND_PIXELS = 4 * LANES
"""Rows are written in pieces this long. With a width of a power of two, shorter ones crowd the cache."""


def _swapping(size: int) -> Any:
    """Swaps each second group of so many lanes in one row with each first group in another."""
    upper = rearranging(lane - size + LANES if lane & size else lane for lane in range(LANES))
    lower = rearranging(lane + LANES if lane & size else lane + size for lane in range(LANES))
    return upper, lower


(_upper_1, _lower_1), (_upper_2, _lower_2), (_upper_4, _lower_4), (_upper_8, _lower_8) = map(
    _swapping, (1, 2, 4, 8)
)


@helper(inline=True)
def _turn_four(columns: Table, left: int, top: int) -> Any:
    """Four columns, with each square of four by four turned."""
    a, b = load(columns, left, top), load(columns, left + 1, top)
    c, d = load(columns, left + 2, top), load(columns, left + 3, top)
    a, b, c, d = _upper_1(a, b), _lower_1(a, b), _upper_1(c, d), _lower_1(c, d)
    return _upper_2(a, c), _upper_2(b, d), _lower_2(a, c), _lower_2(b, d)


@helper(inline=True)
def _turn_square(columns: Table, first: int, out: Table, left: int, top: int) -> None:
    p, q = _turn_four(columns, left, first + top), _turn_four(columns, left + 4, first + top)
    r, s = _turn_four(columns, left + 8, first + top), _turn_four(columns, left + 12, first + top)
    for i in range(4):
        a, b = _upper_4(p[i], q[i]), _lower_4(p[i], q[i])
        c, d = _upper_4(r[i], s[i]), _lower_4(r[i], s[i])
        store(out, top + i, left, _upper_8(a, c))
        store(out, top + i + 4, left, _upper_8(b, d))
        store(out, top + i + 8, left, _lower_8(a, c))
        store(out, top + i + 12, left, _lower_8(b, d))


@step
def _turn_step(columns: Table, first: int, out: Table) -> None:
    """Copy rows out of a Fortran-ordered array, in squares of LANES. The last ones overlap."""
    rows, width = out.shape
    for band in range(0, width, BAND_PIXELS):
        for row in range(0, rows, LANES):
            for pixel in range(band, min(band + BAND_PIXELS, width), LANES):
                left, top = min(pixel, width - LANES), min(row, rows - LANES)
                for column in range(left + BAND_PIXELS, min(left + BAND_PIXELS + LANES, width)):
                    fetch(columns, column, first + top)
                _turn_square(columns, first, out, left, top)


def copy_rows(scans: Table, first: int, out: Table) -> Table:
    """Fill `out` with the scans from `first` on, and return it as kernels take it."""
    turns = scans.flags.f_contiguous and scans.flags.aligned and scans.dtype == out.dtype
    if turns and scans.size > 2**16 and min(out.shape) >= LANES:
        _turn_step(frozen(scans.T), first, out)
    else:
        out[:] = scans[first : first + len(out)]
    return frozen(out)
