"""A table as a Coil, with notes on all that was left out or converted."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.errors import InputError
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.options import ReadOptions, check_shape
from coilscan.stream.store.readings import blank_dead_pixels, blank_table, table_to_celsius
from coilscan.stream.store.tables.cells import MARKS, Kind, NotANumberError, Numbers, choose_mark, kind_of
from coilscan.stream.store.tables.columns import Columns, choose_columns, first_column_counts, pixel_units
from coilscan.stream.store.tables.dialect import Row
from coilscan.stream.store.tables.empty_rows import empty_rows, refuse_doubt, spread
from coilscan.stream.store.tables.grid import (
    Grid,
    LineGrid,
    RowSpansLinesError,
    has_cells,
    open_text,
)
from coilscan.stream.store.tables.layout import Layout, find_layout, is_comment, refuse_comma_twice
from coilscan.stream.store.tables.times import TIME_BYTES, parse_times
from coilscan.stream.text import counted, excerpt, listed


def read_text(path: Path, options: ReadOptions) -> Coil:
    grid = open_text(path, options)
    try:
        return read_grid(grid, path.stem, options)
    except RowSpansLinesError:
        assert isinstance(grid, LineGrid)
        return read_grid(grid.whole(), path.stem, options)


def read_grid(grid: Grid, coil_id: str, options: ReadOptions) -> Coil:
    if options.transpose:
        grid = grid.transposed()
    layout = find_layout(grid, options.header_rows)
    columns = choose_columns(grid, layout, options.columns)
    check_shape(layout.stop - layout.start, len(columns.pixels))
    headed = any(columns.headings)
    # A heading for every cell settles it, and a workbook has no separator.
    if grid.separator == "," and grid.noun != "row" and not options.decimal and not headed:
        refuse_comma_twice(grid, layout, columns.pixels)
    body = _Body(grid, layout, columns, options)

    samples, distance, pixels = body.values, None, columns.pixels
    if columns.distance is not None:
        samples, distance = samples[:, :-1], samples[:, -1] * columns.metres_per_unit
    if not headed and options.columns is None and first_column_counts(samples):
        samples, pixels = samples[:, 1:], pixels[1:]
    times = None if body.time_column is None else parse_times(body.times)
    columns = replace(columns, pixels=pixels)
    lost = body.skipped[:0]
    if options.empty_rows == "lost":
        lost = empty_rows(grid, layout, body.skipped, bare=True)
    elif options.empty_rows is None:
        empty = empty_rows(grid, layout, body.skipped, bare=False)
        refuse_doubt(grid, layout, columns, body.scans, empty, distance)
    notes = _margin_notes(grid, layout, np.setdiff1d(body.skipped, lost, assume_unique=True))
    if len(lost):
        check_shape(len(samples) + len(lost), len(pixels))
        rows = np.union1d(body.scans, lost)
        is_scan = np.isin(rows, body.scans)
        samples, distance = spread(samples, is_scan), None if distance is None else spread(distance, is_scan)
        # A lost scan gets the time of the scan before it.
        times = None if times is None else times[np.maximum(np.cumsum(is_scan) - 1, 0)]
        notes.append(f"{counted(len(lost), 'empty ' + grid.noun)} kept as lost scans")
    if times is not None and times[-1] < times[0] and np.all(times[1:] <= times[:-1]):
        samples, times, distance = (
            samples[::-1],
            times[::-1].copy(),
            None if distance is None else distance[::-1],
        )
        notes.append("the newest scan came first: read from the end")
    if times is not None and not _only_rises(times):
        times = None
    if distance is not None and not _only_rises(distance[np.isfinite(distance)]):
        distance = None
    notes += _column_notes(layout, columns, body.time_column, times, distance)

    samples = np.ascontiguousarray(samples)
    notes += blank_table(samples, options.no_reading)
    coil = blank_dead_pixels(Coil(coil_id, samples, distance=distance, times_ns=times), options)
    named = pixel_units(layout, columns)
    notes += table_to_celsius(samples, named, body.numbers.units, options.units)
    return replace(coil, notes=(*notes, *coil.notes))


def _only_rises(values: NDArray[np.int64] | NDArray[np.float64]) -> bool:
    return len(values) > 1 and bool(values[-1] > values[0] and np.all(values[1:] >= values[:-1]))


class _Body:
    """The scans: `values` has the pixels and then the distance, and `times` the text of each time."""

    def __init__(self, grid: Grid, layout: Layout, columns: Columns, options: ReadOptions) -> None:
        self.grid, self.layout = grid, layout
        self.wanted = columns.pixels + ([] if columns.distance is None else [columns.distance])
        self.pick = itemgetter(*self.wanted, self.wanted[0])  # one item alone would not come in a tuple
        self.unread = [
            at
            for at, kind in enumerate(layout.kinds)
            if kind is Kind.MISSING and not columns.headings[at] and options.columns is None
            if at not in self.wanted
        ]
        """Columns that were empty in the probe. A reading in one of them must not be lost."""
        clocks = (at for at, kind in enumerate(layout.kinds) if kind is Kind.TIME and at not in self.wanted)
        self.time_column = next((at for at in clocks if ":" in layout.probe[0].cells[at]), None)
        self.numbers = Numbers(self._mark(options), grid.separator)

        rows = layout.stop - layout.start
        self.values = np.empty((rows, len(self.wanted)))
        self.times = np.zeros((rows, 0 if self.time_column is None else TIME_BYTES), np.uint8)
        pending = np.ones(rows, bool)
        if isinstance(grid, LineGrid):
            self._read_plain_lines(grid, pending)
        for index in np.flatnonzero(pending).tolist():
            pending[index] = not self._read_row(index, grid[layout.start + index])
        self.scans = layout.start + np.flatnonzero(~pending)
        self.skipped = layout.start + np.flatnonzero(pending)
        """Like `scans`, as rows of the grid."""
        if len(self.skipped):
            self.values, self.times = self.values[~pending], self.times[~pending]
        check_shape(len(self.values), len(columns.pixels))

    def _mark(self, options: ReadOptions) -> str | None:
        if options.decimal:
            return MARKS[options.decimal]
        probe = self.layout.probe
        try:
            return choose_mark((cell for row in probe for cell in self.pick(row.cells)), self.grid.separator)
        except InputError as error:
            raise InputError(f"near {self.grid.place(probe[0])}: {error}") from None

    def _read_plain_lines(self, grid: LineGrid, pending: NDArray[np.bool_]) -> None:
        from coilscan.stream.store.tables import digits

        plan = [digits.SKIP] * len(self.layout.kinds)
        for column, at in enumerate(self.wanted):
            plan[at] = column
        for at in self.unread:
            plan[at] = digits.EMPTY
        if self.time_column is not None:
            plan[self.time_column] = digits.TIME
        starts = grid.starts[self.layout.start : self.layout.stop + 1]
        dialect = self.layout.least_cells, grid.separator, self.numbers.mark
        digits.read_lines(grid.data, starts, plan, *dialect, self.values, self.times, pending)

    def _read_row(self, index: int, row: Row) -> bool:
        """False for a row that is no scan."""
        if not has_cells(row) or is_comment(row):
            return False
        cells, width = row.cells, len(self.layout.kinds)
        if len(cells) < self.layout.least_cells or any(map(str.strip, cells[width:])):
            raise self._ragged(row)
        if len(cells) < width:
            cells = [*cells, *[""] * (width - len(cells))]
        try:
            self.values[index] = list(map(self.numbers.__getitem__, self.pick(cells)))[:-1]
        except InputError:
            self._refuse_cell(row, cells)
        for at in self.unread:
            if kind_of(cells[at]) is Kind.NUMBER:
                raise InputError(
                    f"{self.grid.place(row, at)}: a reading in a column that is mostly empty; "
                    "name the pixels with --columns"
                )
        if self.time_column is not None:
            time = cells[self.time_column].strip().encode()[:TIME_BYTES]
            self.times[index] = np.frombuffer(time.ljust(TIME_BYTES, b"\0"), np.uint8)
        return True

    def _ragged(self, row: Row) -> InputError:
        usual = self.layout.probe[0]
        count = counted(len(row.cells), "cell")
        message = f"{self.grid.place(row)} has {count} where {self.grid.place(usual)} has {len(usual.cells)}"
        if row.line < usual.line and row.line <= self.grid[self.layout.start].line:
            message += f" (if it is a title, say --header-rows {row.line})"
        elif self.grid.separator == "," and all(cell.strip().isdigit() for cell in row.cells[-2:]):
            message += " (is the comma both separator and decimal mark? then see --decimal)"
        return InputError(message)

    def _refuse_cell(self, row: Row, cells: Sequence[str]) -> None:
        for at in self.wanted:
            try:
                self.numbers[cells[at]]
            except InputError as error:
                hint = " (see --columns and --header-rows)" if isinstance(error, NotANumberError) else ""
                raise InputError(f"{self.grid.place(row, at)}: {error}{hint}") from None


def _margin_notes(grid: Grid, layout: Layout, skipped: NDArray[np.int64]) -> list[str]:
    notes = []
    if layout.above:
        notes.append(f"scans start on {grid.place(grid[layout.start])}")
    if len(skipped):
        count, first = counted(len(skipped), f"empty or comment {grid.noun}"), grid[int(skipped[0])]
        hint = "" if has_cells(first) else ", see --empty-rows"
        notes.append(f"{count} left out (from {grid.place(first)}{hint})")
    if layout.below:
        text = excerpt(" ".join(layout.below[0].cells).strip(), 24)
        notes.append(f"footer from {grid.place(layout.below[0])} ({text}) left out")
    return notes


def _column_notes(
    layout: Layout,
    columns: Columns,
    time_column: int | None,
    times: NDArray[np.int64] | None,
    distance: NDArray[np.float64] | None,
) -> list[str]:
    notes, used = [], set(columns.pixels)
    for what, at, values in ("times", time_column, times), ("distance", columns.distance, distance):
        if at is not None and values is not None:
            notes.append(f"{what} from {columns.name(at)}")
            used.add(at)
    if columns.pixels != sorted(columns.pixels):
        notes.append(f"pixels ordered from {columns.name(columns.pixels[0])}")
    shown = [at for at, kind in enumerate(layout.kinds) if kind is not Kind.MISSING or columns.headings[at]]
    if left_out := [columns.name(at) for at in shown if at not in used]:
        notes.append(f"not pixels: {listed(left_out)}")
    return notes
