"""The rows of a marks file. Its heading shows the separator and the columns; titles may stand above."""

import itertools
import re
from collections.abc import Iterator, Sequence

from coilscan.stream.errors import InputError
from coilscan.stream.store.tables.cells import Kind, Numbers, evident_mark, kind_of
from coilscan.stream.store.tables.dialect import SEPARATORS, Row, encoding_of, split_rows
from coilscan.stream.text import excerpt, from_spreadsheet_safe

MAX_POSITION = 2**53
_HEADINGS = (
    re.compile(r"(experts?|experte|annotator|rater)([ _]?(name|id))?"),
    re.compile(r"(positions?|pos\.?)[ _]*([\[(]?scans?[\])]?)?"),
    re.compile(r"edge([ _]?id)?"),
)
_TOTAL = re.compile(r"(?i)(total|sum|summe|gesamt|mean|average|mittelwert|count):?")
_FOOTER = re.compile(
    r"(?i)\W+|\W*(end|ende|eof|keine|no more|(generat|export|creat|print)ed|(page|seite) \d+|\d+ rows)\b.*"
)
_NO_MARK = ("", "-", "–", "nan", "na", "n/a", "#n/a", "none", "null")
_MOST_TITLE_LINES = 200


def read_mark_rows(data: bytes) -> Iterator[tuple[str, float | None, str | None]]:
    """Each row's expert, position and edge."""
    text = data.decode(encoding_of(data), "replace").rstrip("\x1a")
    if not text.strip():
        raise InputError("is empty")
    separator, heading, columns = _find_heading(text)
    rows = [
        row for row in split_rows(text, separator) if row.line > heading.line and "".join(row.cells).strip()
    ]
    width = max(at for at, cell in enumerate(heading.cells) if cell.strip()) + 1
    table = [(row, _cell(row, columns[0]), _cell(row, columns[1]), _cell(row, columns[2])) for row in rows]
    while table and is_footer(table[-1][0].cells):
        table.pop()
    numbers = Numbers(evident_mark(position for _, _, position, _ in table))
    for row, expert, position, edge in table:
        if _columns(row.cells) == columns or (
            row.cells[0].startswith("#") and (len(row.cells) < width or separator == " ")
        ):
            continue  # the heading again, where files were joined, or a comment
        try:
            if any(map(str.strip, row.cells[width:])):
                raise InputError("more cells than headings: give each mark a row, and quote a decimal comma")
            if not expert and not position.strip("-"):
                continue
            if not expert:
                raise InputError("the expert's name is missing")
            if len(row.cells) <= (columns[1] or 0) and re.search(r"[,;:|\s]", expert):
                raise InputError(
                    f"{excerpt(expert)} may be a note or an expert: it has no separator after it"
                )
            yield expert, _position(position, numbers), edge or None
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from None


def is_footer(cells: Sequence[str]) -> bool:
    """Taken for an expert, a footer would change the majority."""
    first, *others = filter(None, map(str.strip, cells))
    return bool(_TOTAL.fullmatch(first) or (not others and _FOOTER.fullmatch(first[:200])))


def _cell(row: Row, at: int | None) -> str:
    return from_spreadsheet_safe(row.cells[at].strip()) if at is not None and at < len(row.cells) else ""


def _position(cell: str, numbers: Numbers) -> float | None:
    if numbers.mark is None and kind_of(cell) is Kind.NUMBER and re.search("[.,]", cell):
        raise InputError(f"{excerpt(cell)} may have a decimal mark or a thousands mark: write it without")
    if cell.lower() in _NO_MARK:
        return None
    position = numbers[cell]
    if not 0 <= position < MAX_POSITION:
        raise InputError(f"{excerpt(cell)} is no position: it is a scan's number, from 0")
    return position


def _columns(cells: Sequence[str]) -> list[int | None]:
    names = [cell.lstrip("#\ufeff").strip().lower() for cell in cells]
    return [
        next((at for at, name in enumerate(names) if wanted.fullmatch(name)), None) for wanted in _HEADINGS
    ]


def _find_heading(text: str) -> tuple[str, Row, list[int | None]]:
    for separator in sorted(SEPARATORS.values(), key=" ".__eq__):
        for row in itertools.islice(split_rows(text[:50_000], separator), _MOST_TITLE_LINES):
            if separator == " " and row.cells[:1] == ["#"]:  # as numpy.savetxt writes it
                row = Row(row.line, row.cells[1:])
            columns = _columns(row.cells)
            if None not in columns[:2]:
                return separator, row, columns
    first = excerpt(text.strip().splitlines()[0])
    raise InputError(f"no line has the headings expert and position (in scans); the first is {first}")
