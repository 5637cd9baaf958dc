"""Which columns are pixels, which is the distance, and in what unit the pixels are.

Pixels' headings differ only in their digits ("Zone 1 [°C]", "Zone 2 [°C]"), whatever the language. A column
outside that family is left out if its heading names another quantity, or its values are no strip's; if it
could be one more pixel, the user is asked. Without headings every column of numbers is a pixel, except a
first one that counts the rows.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.errors import InputError
from coilscan.stream.store.tables.cells import Kind, kind_of, rough_value
from coilscan.stream.store.tables.grid import Grid
from coilscan.stream.store.tables.layout import Layout
from coilscan.stream.text import excerpt

_METRES = {"m": 1.0, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048}
_DISTANCE = re.compile(r"dist|length|l.{1,2}nge|longueur|longitud|lunghezza|weg|pos|meter|metre")
_OTHER_QUANTITY = re.compile(
    r"(?<![a-z])(?:(?:time|date|datum|zeit|uhrzeit|dist|length|l.{1,2}nge|speed|geschw|veloc|vitesse|width|breite"
    r"|thick|dicke|emiss|qualit|status|comment|remark|bemerk|ambient|setpoint|soll|mittel|unnamed)[a-z]*"
    r"|index|idx|id|no|nr|scan|row|line|zeile|sample|frame|count|counter|seq|coil|bund|year|pos|position|notes?"
    r"|mean|avg|average|median|min|max|minimum|maximum|std|stdev|total|sum|target)(?![a-z])"
)
_OTHER_UNIT = re.compile(r"(?:^|[\[(_ ])(m|mm|cm|km|ft|s|ms|sec|m/s|m/min|fpm|%|hz|kn|bar)[\])]?(?= |$)")
# The degree sign is a different byte in each code page, so any sign that is not ASCII will do.
_TEMPERATURE = re.compile(
    r"(?:[^\x00-\x7f]|\?|deg(?:rees?)?\.?|grad)[ _]?([cfk])(?![a-z])|[\[(] *([cfk]) *[\])]|[_ ]([cfk])$"
    r"|\b(c)elsius|\b(f)ahrenheit|\b(k)elvin"
)
_LONGEST_HEADING = 200


@dataclass(frozen=True)
class Columns:
    pixels: list[int]
    headings: list[str]
    """For each column, its heading rows joined by spaces; empty if it has none."""
    distance: int | None = None
    metres_per_unit: float = 1.0

    def name(self, column: int) -> str:
        heading = self.headings[column]
        return excerpt(heading, 24) if heading else f"column {column + 1}"


def choose_columns(grid: Grid, layout: Layout, chosen: str | None) -> Columns:
    headings = _headings(grid, layout)
    numeric = [at for at, kind in enumerate(layout.kinds) if kind in (Kind.NUMBER, Kind.MISSING)]
    # Separators at the ends of the lines make columns that hold nothing.
    for end in (0, -1):
        while len(numeric) > 1 and _is_blank(layout, headings, numeric[end]):
            numeric.pop(end)
    if chosen is not None:
        pixels = parse_columns(chosen, headings)
    elif any(headings):
        pixels = _headed_pixels(layout, headings, numeric)
    else:
        pixels = numeric
        _refuse_loose_headings(grid, layout)
    if not pixels:
        raise InputError("no column holds temperatures: name the pixels with --columns")
    for at in sorted(set(numeric) - set(pixels)):
        heading = headings[at].lower()
        unit = _OTHER_UNIT.search(heading)
        if _DISTANCE.search(heading) and (unit[1] in _METRES if unit else heading == "distance"):
            return Columns(pixels, headings, at, _METRES[unit[1]] if unit else 1.0)
    return Columns(pixels, headings)


def _is_blank(layout: Layout, headings: list[str], at: int) -> bool:
    if headings[at] or layout.kinds[at] is not Kind.MISSING:
        return False
    return not any(row.cells[at].strip() for row in layout.probe)


def parse_columns(chosen: str, headings: Sequence[str]) -> list[int]:
    """The columns that --columns names: numbers from 1, headings, and ranges of either."""
    folded = [heading.lower() for heading in headings]
    bare = [re.sub(r"\s*[\[(].*", "", heading) for heading in folded]

    def find(name: str) -> int | None:
        name = name.strip().lower()
        if re.fullmatch(r"[0-9]{1,9}", name):
            return int(name) - 1 if 1 <= int(name) <= len(headings) else None
        return next((names.index(name) for names in (folded, bare) if name and names.count(name) == 1), None)

    columns: list[int] = []
    for part in filter(str.strip, chosen.split(",")):
        low, _, high = (part, "", part) if find(part) is not None else part.partition("-")
        first, last = find(low), find(high) if high.strip() else len(headings) - 1
        if first is None or last is None or first > last:
            raise InputError(f"--columns: {excerpt(part)} is not among its {len(headings)} columns")
        columns += range(first, last + 1)
    if len(set(columns)) < len(columns):
        raise InputError("--columns names a column twice")
    return columns


def _headings(grid: Grid, layout: Layout) -> list[str]:
    width = len(layout.kinds)
    rows = []
    for row in layout.above[-6:]:
        cells = [cell.strip()[:_LONGEST_HEADING] for cell in row.cells]
        cells[0] = cells[0].lstrip("#% ")
        if grid.separator == " ":  # "Zone 1 [°C]" is one heading
            words = " ".join(cells).strip()
            joined = re.split(r" (?![\[(°]|\d+\b)", words)
            cells = words.split(" ") if words.count(" ") + 1 == width else joined
        filled = [at for at, cell in enumerate(cells) if cell]
        if filled and len(cells) == width - 1 < layout.least_cells and _counts_rows(layout):
            rows.append(["", *cells])  # as R writes it
        elif 2 * len(filled) >= layout.least_cells and layout.least_cells <= filled[-1] + 1 <= width:
            rows.append(cells + [""] * (width - len(cells)))
    if not rows:
        return [""] * width
    if layout.least_cells <= 2:
        rows = rows[-1:]  # a title cannot be told from a heading by its width
    return [" ".join(" ".join(row[at] for row in rows).split()) for at in range(width)]


def _counts_rows(layout: Layout) -> bool:
    offsets = {rough_value(row.cells[0]) - row.line for row in layout.probe}
    return len(offsets) == 1 < len(layout.probe)


def _refuse_loose_headings(grid: Grid, layout: Layout) -> None:
    """Headings that do not line up with the cells may hide a column that is no pixel."""
    for row in layout.above[-1:]:
        words = [cell for cell in row.cells if kind_of(cell) is Kind.TEXT]
        others = sum(bool(_OTHER_QUANTITY.search(word[:_LONGEST_HEADING].lower())) for word in words)
        labels = sum(kind in (Kind.TIME, Kind.TEXT) for kind in layout.kinds)
        titled = grid.separator == " " and not any(re.search(r"\[|\d", word) for word in words)
        # "Time, Speed, Temperature", the last merged over all the pixels.
        merged = (
            len(words) > 2 and len(row.cells) == len(layout.kinds) and words == [*row.cells[: len(words)]]
        )
        if others > labels and (merged or len(words) > max(2, layout.least_cells / 2)) and not titled:
            raise InputError(
                f"the headings on {grid.place(row)} do not line up with the {len(layout.kinds)} cells "
                "of a scan: name the pixels with --columns"
            )


def _headed_pixels(layout: Layout, headings: list[str], numeric: list[int]) -> list[int]:
    patterns = {
        at: re.sub(r"[-+]?\d+(?:[.,]\d+)?", "#", headings[at].lower()).replace(" ", "") for at in numeric
    }
    if len(numeric) == 1:
        return numeric
    others = {at for at in numeric if _names_another_quantity(headings[at]) or (at == 0 and not headings[0])}
    sizes = Counter(patterns[at] for at in numeric if "#" in patterns[at])
    # "250 mm" and "Position 3" name pixels when most columns are named so; "Speed 1" beside zones does not.
    families = {
        patterns[at]
        for at in numeric
        if sizes[patterns[at]] > (max(len(numeric) / 2, 1) if at in others else 1)
    }
    if any(re.match(r"scan\W*#", family) for family in families):
        raise InputError(
            "its columns are headed as scans: say --transpose, or name the pixels with --columns"
        )
    family = [at for at in numeric if patterns[at] in families]
    strangers = [at for at in numeric if patterns[at] not in families and at not in others]
    if not family:
        return strangers
    readings = [rough_value(row.cells[at]) for row in layout.probe for at in family] if strangers else []
    readings = list(filter(math.isfinite, readings))
    low, high = min(readings, default=math.inf), max(readings, default=-math.inf)
    for at in strangers:
        values = [rough_value(row.cells[at]) for row in layout.probe if kind_of(row.cells[at]) is Kind.NUMBER]
        alike = all(low - abs(low) / 2 <= value <= high + abs(high) / 2 for value in values)
        if temperature_unit(headings[at]) or (values and alike):
            raise InputError(
                f"column {at + 1}, {excerpt(headings[at])}, may be a pixel or another reading: "
                f"name the pixels, as in --columns {family[0] + 1}-{family[-1] + 1}"
            )
    return _in_order(family, headings) if len(families) == 1 else family


def _in_order(family: list[int], headings: list[str]) -> list[int]:
    """By the numbers in their headings: a database sorts Zone 10 before Zone 2."""
    # In "T-1" the dash is no sign.
    found = [re.findall(r"((?<!\w)-)?(\d+)(?:[.,](\d+))?", headings[at]) for at in family]
    places = [tuple(float(f"{sign}{whole}.{part}") for sign, whole, part in numbers) for numbers in found]
    spelled_alike = len({tuple(len(part) for *_, part in numbers) for numbers in found}) == 1
    if not spelled_alike or len(set(places)) < len(places):
        return family
    return [at for _, at in sorted(zip(places, family, strict=True))]


def _names_another_quantity(heading: str) -> bool:
    heading = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    if _OTHER_QUANTITY.search(heading):
        return True
    return bool(_OTHER_UNIT.search(heading)) and not temperature_unit(heading)


def temperature_unit(text: str, *, terse: bool = False) -> str | None:
    """C, F or K. Only a `terse` reading trusts a bare last letter, as in "T1_F" but not "Zone F"."""
    text = text[:_LONGEST_HEADING].lower().replace("℃", "°c").replace("℉", "°f")
    found = _TEMPERATURE.search(text)
    if not found or not found.lastindex or (found.lastindex == 3 and not terse):
        return None
    return found[found.lastindex].upper()


def pixel_units(layout: Layout, columns: Columns) -> list[str | None]:
    """Each pixel's unit, from its heading or else from the titles."""
    headings = [columns.headings[at] for at in columns.pixels]
    terse = {temperature_unit(heading, terse=True) for heading in set(headings)}
    if len(terse) == 1 and None not in terse:
        return [*terse] * len(headings)
    unit_of = {heading: temperature_unit(heading) for heading in set(headings)}
    units = [unit_of[heading] for heading in headings]
    if any(units):
        named = set(filter(None, units))
        return [*named] * len(units) if len(named) == 1 else units
    titles = {temperature_unit(cell) for row in layout.above for cell in row.cells[:50]} - {None}
    return [titles.pop() if len(titles) == 1 else None] * len(units)


def first_column_counts(values: NDArray[np.float64]) -> bool:
    """Whether the first column of a table without headings is an index. Refuses one that may be an axis."""
    if values.shape[1] < 2 or len(values) < 8:
        return False
    first, second = values[:, 0], values[:, 1]
    if not (first[-1] > first[0] and np.all(first[1:] >= first[:-1])) or np.all(second[1:] >= second[:-1]):
        return False
    if first[0] in (0, 1) and np.array_equal(first, first[0] + np.arange(len(first))):
        return True
    # A pixel may rise through a whole coil, but not at nearly every scan and unlike its neighbour.
    unlike = not np.allclose(first, second, rtol=0.2)
    if unlike and np.mean(first[1:] > first[:-1]) > 0.5:
        raise InputError(
            "its first column of numbers only rises, as a time or a distance does: "
            "name the pixels with --columns, such as 2- for all but the first or 1- for all"
        )
    return False
