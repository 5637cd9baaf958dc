"""Experts' marks for a coil: `<coil>.marks.csv`, with the columns expert, position and optionally edge."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coilscan.stream.errors import InputError
from coilscan.stream.store.coil import Marks
from coilscan.stream.store.disk import read_bytes, reading, write_text
from coilscan.stream.store.options import MAX_MARKS_BYTES
from coilscan.stream.store.tables.mark_rows import MAX_POSITION, is_footer, read_mark_rows
from coilscan.stream.text import excerpt, file_stem, spreadsheet_safe

MARKS_SUFFIX = ".marks.csv"

Groups = dict[str, list[str | None]]
"""For each expert, the edge that each of their marks belongs to."""


@dataclass(frozen=True)
class MarkSheet:
    marks: Marks
    groups: Groups | None = None


def marks_path(folder: str | Path, coil_id: str) -> Path:
    return Path(folder) / (file_stem(coil_id) + MARKS_SUFFIX)


def find_marks(coil_id: str, folder: str | Path) -> MarkSheet | None:
    """A coil's marks, or None if no expert has looked at it."""
    path = marks_path(folder, coil_id)
    sheet = read_marks(path) if os.path.lexists(path) else None
    return sheet if sheet and sheet.marks else None


def read_marks(path: str | Path) -> MarkSheet:
    path = Path(path)
    marks: Marks = {}
    groups: Groups = {}
    spellings: dict[str, str] = {}
    seen = set()
    with reading(path):
        for expert, position, edge in read_mark_rows(read_bytes(path, MAX_MARKS_BYTES)):
            expert = spellings.setdefault(expert_identity(expert), expert)
            marks.setdefault(expert, [])
            groups.setdefault(expert, [])
            if position is not None and (expert, position) not in seen:
                seen.add((expert, position))
                marks[expert].append(int(position) if position.is_integer() else position)
                groups[expert].append(edge)
    return MarkSheet(marks, groups if any(map(any, groups.values())) else None)


def expert_identity(expert: str) -> str:
    """Case and spacing make no second expert, who would change the majority."""
    return " ".join(unicodedata.normalize("NFKC", expert).casefold().split())


def write_marks(
    path: str | Path,
    marks: Mapping[str, Sequence[float]],
    groups: Mapping[str, Sequence[str | None]] | None = None,
) -> None:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    width = 3 if groups else 2
    table.writerow(["expert", "position", "edge"][:width])
    for expert, positions in marks.items():
        if not expert.strip() or re.search(r"[\0\r\n]", expert) or is_footer([expert]):
            raise InputError(f"{excerpt(expert)} is no name for an expert")
        labels = (groups or {}).get(expert) or [None] * len(positions)
        cells = [(_spell(at), label or "") for at, label in zip(positions, labels, strict=True)]
        for position, label in cells or [("", "")]:
            table.writerow([spreadsheet_safe(expert), position, spreadsheet_safe(label)][:width])
    # Excel reads UTF-8 only after a byte order mark; other tools prefer none.
    write_text(Path(path), text.getvalue(), "utf-8" if text.getvalue().isascii() else "utf-8-sig")


def update_expert(path: str | Path, expert: str, positions: Iterable[float] | None) -> MarkSheet:
    """Replaces one expert's marks (None withdraws the expert), whoever else is saving theirs."""
    import fcntl

    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The file itself is replaced on each save, so the lock is on its folder.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        sheet = read_marks(path) if path.exists() and path.stat().st_size else MarkSheet({})
        marks, groups = sheet.marks, sheet.groups or {}
        expert = next((name for name in marks if expert_identity(name) == expert_identity(expert)), expert)
        labels = dict(zip(marks.get(expert, []), groups.get(expert, []), strict=False))
        if positions is None:
            marks.pop(expert, None)
        else:
            marks[expert] = sorted(positions)
        if groups:
            groups[expert] = [labels.get(position) for position in marks.get(expert, [])]
        write_marks(path, marks, groups or None)
        return read_marks(path)
    finally:
        os.close(folder)


def _spell(position: float) -> str:
    if not 0 <= position < MAX_POSITION:
        raise InputError(f"{position} is no position: it is a scan's number, from 0")
    # 1.125 could be read as a thousand.
    return re.sub(r"\.\d{3}$", r"\g<0>0", repr(float(position)).removesuffix(".0"))
