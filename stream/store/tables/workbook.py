"""The sheet of an Excel workbook that holds a coil, as a grid of cells."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from coilscan.stream.errors import InputError
from coilscan.stream.store.archives import open_archive
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.options import MAX_WORKBOOK_BYTES, ReadOptions
from coilscan.stream.store.tables.cells import Kind, kind_of
from coilscan.stream.store.tables.dialect import Row
from coilscan.stream.store.tables.grid import CellGrid, check_cells
from coilscan.stream.store.tables.reading import read_grid
from coilscan.stream.text import excerpt, listed

# A cell that is only formatted closes its own tag, and costs nothing.
_FILLED_CELL = re.compile(
    rb""" r=["']([A-Za-z]*)(\d+)["'][^<>]{0,200}(?<!/)>(?!<(?:\w+:)?c r=|</(?:\w+:)?row)"""
)
# From column AAA or row 40,000 on. The rectangle before those is within the limit on cells.
_FAR_CELL = re.compile(rb""" r=["'][A-Za-z]{0,2}+(?:[A-Za-z]|\d{6}|[4-9]\d{4})""")
_BLOCK_BYTES = 2**20
_REMEMBERED_CELLS = 2**16
_NOTES_SHARE = 0.05
"""A sheet with fewer numbers than this share of the fullest sheet's holds notes, not a second coil."""


def read_workbook(path: Path, options: ReadOptions) -> Coil:
    with open_archive(path, MAX_WORKBOOK_BYTES) as archive:
        for member in archive.infolist():
            _check_extent(archive, member)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            chosen = [name for name in names if (options.sheet or name).lower() == name.lower()]
            sheets = {name: _grid(book, name) for name in chosen}
    except (CalamineError, UnicodeError, OverflowError) as error:
        raise InputError(f"is damaged or no workbook ({str(error)[:80]})") from None
    if not sheets:
        raise InputError(f"--sheet: its sheets are {listed([excerpt(name) for name in names]) or 'none'}")
    numbers = {name: _estimate_numbers(grid) for name, grid in sheets.items()}
    name, *rivals = [name for name in sheets if numbers[name] >= _NOTES_SHARE * max(numbers.values())]
    if rivals and numbers[name]:
        raise InputError(
            f"{listed(list(map(excerpt, [name, *rivals])))} all hold numbers: choose with --sheet"
        )
    coil = read_grid(sheets[name], path.stem, options)
    return replace(coil, notes=(f"sheet {excerpt(name)}", *coil.notes)) if len(names) > 1 else coil


def _check_extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """The library allocates the whole rectangle around a sheet's cells, however few they are."""
    if not any(map(_FAR_CELL.search, _overlapping_blocks(archive, member))):
        return
    rows = columns = 0
    for cells in map(_FILLED_CELL.findall, _overlapping_blocks(archive, member)):
        rows = max([rows, *(int(digits[:12]) for digits in {digits for _, digits in cells})])
        columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
        check_cells(rows * max(columns, 1))


def _overlapping_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(member) as file:
        text = b""
        while block := file.read(_BLOCK_BYTES):
            text = text[-256:] + block
            yield text


def _column_number(letters: bytes) -> int:
    return sum((letter & 31) * 26**place for place, letter in enumerate(reversed(letters[:8])))


def _grid(book: CalamineWorkbook, name: str) -> CellGrid:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    text_of = _Texts().__getitem__
    return CellGrid((Row(line, list(map(text_of, row))) for line, row in enumerate(rows, 1)), noun="row")


class _Texts(dict[object, str]):
    """Readings repeat, so most cells cost one look-up and share their text."""

    def __missing__(self, cell: object) -> str:
        # str() of a float reads back as the same float, and that of a date is ISO 8601.
        text = str(cell).removesuffix(".0")
        if len(self) < _REMEMBERED_CELLS and cell not in (0, 1):  # as keys, False and True are these too
            self[cell] = text
        return text


def _estimate_numbers(grid: CellGrid) -> float:
    probe = grid.probe()
    return sum(kind_of(cell) is Kind.NUMBER for row in probe for cell in row.cells) * max(len(grid) / 12, 1)
