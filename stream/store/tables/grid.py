"""A table as rows of cells that can be asked for in any order.

`CellGrid` holds every cell. `LineGrid` holds a large file's bytes and splits a line only when asked, so that
compiled code can take the plain lines straight from the bytes. Whatever that code is unsure of, it leaves to
the same Python that reads a small file, so both give the same values and the same errors.
"""

import itertools
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.errors import InputError
from coilscan.stream.store.disk import check_size
from coilscan.stream.store.options import MAX_CELLS, MAX_LINES, MAX_TEXT_BYTES, ReadOptions
from coilscan.stream.store.tables.dialect import SEPARATORS, Row, choose_separator, encoding_of, split_rows

LARGE_BYTES = 2**20
"""A smaller file is read before numba could be imported."""
SMALL_BYTES = 2**15
"""From here on compiled code pays, in a process that has imported numba anyway."""
_HEAD_BYTES = 2**14
_BLOCK_BYTES = 2**18
_PROBED_ROWS = 12
_WIDE_CELLS = 2000


class Grid:
    separator = ","
    noun = "line"
    """What the user's program calls one of these rows."""

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Row:
        raise NotImplementedError

    def transposed(self) -> "Grid":
        """Columns as rows. Titles, which span few columns, are left behind."""
        raise NotImplementedError

    def probe(self, start: int = 0, stop: int | None = None) -> list[Row]:
        """A few rows that are not empty, from all over the table."""
        stop = len(self) if stop is None else stop
        wide = stop > start and len(self[(start + stop) // 2].cells) > _WIDE_CELLS
        count = _PROBED_ROWS // 3 if wide else _PROBED_ROWS
        cuts = [start + (stop - start) * part // count for part in range(count + 1)]
        parts = (map(self.__getitem__, range(low, high)[:-50:-1]) for low, high in itertools.pairwise(cuts))
        return [row for part in parts for row in itertools.islice(filter(has_cells, part), 1)]

    def place(self, row: Row, column: int | None = None) -> str:
        across = "line" if self.noun == "column" else "column"
        return f"{self.noun} {row.line}" + ("" if column is None else f", {across} {column + 1}")


def has_cells(row: Row) -> bool:
    return any(map(str.strip, row.cells))


class CellGrid(Grid):
    def __init__(self, rows: Iterable[Row], separator: str = ",", noun: str = "line") -> None:
        self.separator, self.noun = separator, noun
        self.rows: list[Row] = []
        cells = 0
        for row in rows:
            cells += len(row.cells) + 1
            check_cells(cells)
            self.rows.append(row)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def transposed(self) -> Grid:
        lengths = [len(row.cells) for row in self.rows]
        filled = [len(row.cells) - row.cells.count("") for row in self.rows]
        widest = max(filled, default=0)
        first = next((index for index, count in enumerate(filled) if 2 * count > widest), 0)
        rows = [row for row in self.rows[first:] if has_cells(row)]
        for row in rows:
            if len(row.cells) < widest or any(row.cells[lengths[first] :]):
                usual = f"{self.place(rows[0])} has {lengths[first]}"
                raise InputError(f"{self.place(row)} has {len(row.cells)} cells where {usual}")
        columns = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
        return CellGrid(map(Row, itertools.count(1), columns), self.separator, "column")


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"has more than {MAX_CELLS:,} cells, the limit for such a table")


class RowSpansLinesError(Exception):
    """A quoted cell holds a line break, so lines are not rows."""


class LineGrid(Grid):
    def __init__(self, data: NDArray[np.uint8], encoding: str, ending: int | None = None) -> None:
        self.data, self.encoding = data, encoding
        ending = ending or ord("\n" if ord("\n") in data[:_BLOCK_BYTES] else "\r")
        starts, count = [np.zeros(1, np.int64)], 0
        for at in range(0, len(data), _BLOCK_BYTES):
            starts.append(np.flatnonzero(data[at : at + _BLOCK_BYTES] == ending) + (at + 1))
            count += len(starts[-1])
            if count > MAX_LINES:
                raise InputError(f"has more than {MAX_LINES:,} lines, the limit for a text file")
        if data[-1:].tolist() != [ending]:
            starts.append(np.array([len(data) + 1]))
        self.starts = np.concatenate(starts)
        """Line i is data[starts[i] : starts[i + 1] - 1]."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Row:
        line = self.text(self.starts[index], self.starts[index + 1] - 1).removesuffix("\r")
        # An open quote would swallow the second line.
        rows = list(split_rows(line + "\n\n", self.separator, index + 1))
        if len(rows) != 2 or "\r" in line:
            raise RowSpansLinesError
        return rows[0]

    def text(self, start: int = 0, stop: int | None = None) -> str:
        return str(self.data[start:stop].data, self.encoding, "replace")

    def whole(self) -> CellGrid:
        return CellGrid(split_rows(self.text(), self.separator), self.separator)

    def transposed(self) -> Grid:
        from coilscan.stream.store.tables.turning import turned

        data = turned(self.data, self.starts, self.separator)
        if data is None:
            return self.whole().transposed()
        grid = LineGrid(data, self.encoding, ord("\n"))
        grid.separator, grid.noun = self.separator, "column"
        return grid

    def probe_lines(self) -> list[str]:
        """Chosen by their bytes, so that long lines of readings outweigh titles."""
        spots = np.linspace(0, max(len(self.data) - 1, 0), _PROBED_ROWS)
        lines = dict.fromkeys(np.searchsorted(self.starts, spots, "right") - 1)
        return [self.text(self.starts[at], self.starts[at + 1] - 1) for at in lines]


def open_text(path: Path, options: ReadOptions) -> Grid:
    check_size(path.stat().st_size, MAX_TEXT_BYTES)
    data = np.fromfile(path, np.uint8)
    if not len(data):
        raise InputError("is empty")
    head = data[:_HEAD_BYTES].tobytes()
    # The head must not end in half a letter.
    encoding = encoding_of(head if len(data) <= _HEAD_BYTES else head.rstrip(bytes(range(128, 256))))
    if encoding in ("utf_16", "utf_32"):
        data, encoding = np.frombuffer(str(data.data, encoding, "replace").encode(), np.uint8), "utf_8"
    grid = LineGrid(data[:-1] if data[-1:].tobytes() == b"\x1a" else data, encoding)  # DOS's end of file
    grid.separator = SEPARATORS.get(options.separator or "") or choose_separator(grid.probe_lines())
    if (
        grid.separator == ","
        and options.decimal == "comma"
        and not any('"' in s for s in grid.probe_lines()[1:])
    ):
        return CellGrid(map(_rejoined, grid.whole().rows))
    large = len(data) >= LARGE_BYTES or (len(data) >= SMALL_BYTES and "numba" in sys.modules)
    return grid if large else grid.whole()


def _rejoined(row: Row) -> Row:
    """A row in which the comma is separator and decimal mark, with the halves of each number put together."""
    cells: list[str] = []
    for whole, run in itertools.groupby(row.cells, lambda cell: bool(re.fullmatch(r"\s*-?\d+\s*", cell))):
        parts = list(run)
        if whole and len(parts) > 1:
            if len(parts) % 2:
                raise InputError(
                    f"line {row.line}: the comma is both separator and decimal mark, and not every number "
                    "has decimals: save the file with semicolons between the cells"
                )
            parts = list(map(",".join, zip(parts[::2], parts[1::2], strict=True)))
        cells += parts
    return Row(row.line, cells)
