"""The sheet of an Excel workbook that holds a coil, as a grid of cells."""

import re
import zipfile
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
_BLOCK_BYTES = 2**20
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
    rows = columns = 0
    with archive.open(member) as file:
        text = b""
        while block := file.read(_BLOCK_BYTES):
            text = text[-256:] + block
            cells = _FILLED_CELL.findall(text)
            rows = max([rows, *(int(digits[:12]) for digits in {digits for _, digits in cells})])
            columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
            check_cells(rows * max(columns, 1))


def _column_number(letters: bytes) -> int:
    return sum((letter & 31) * 26**place for place, letter in enumerate(reversed(letters[:8])))


def _grid(book: CalamineWorkbook, name: str) -> CellGrid:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    # str() of a float reads back as the same float, and that of a date is ISO 8601.
    texts = ([str(cell).removesuffix(".0") for cell in row] for row in rows)
    return CellGrid((Row(line, cells) for line, cells in enumerate(texts, 1)), noun="row")


def _estimate_numbers(grid: CellGrid) -> float:
    probe = grid.probe()
    return sum(kind_of(cell) is Kind.NUMBER for row in probe for cell in row.cells) * max(len(grid) / 12, 1)
