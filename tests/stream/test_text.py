from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from coilscan.stream.text import file_stem, from_spreadsheet_safe, printable, spreadsheet_safe


@pytest.mark.parametrize("name", ["4711", "Bund 47.11 (neu)", "Bobine n°3 é", "50% load", "コイル", "a+b=c"])
def test_ordinary_ids_are_their_own_file_names(name):
    assert file_stem(name) == name


@given(st.text("./\\%2FE~a\0\né", max_size=40))
@example("..")
@example("../../x")
@example("%2F")
def test_a_stem_stays_in_its_folder_and_gives_its_id_back(name):
    stem = file_stem(name)
    assert Path("folder", stem).parent == Path("folder") and not stem.startswith(".") and stem.isprintable()
    assert not name or unquote(stem) == name


def test_long_and_empty_ids_get_short_distinct_names():
    ids = ["", "é" * 300, "é" * 300 + "x", "\udcc3\udca9", "é"]
    ids += map(file_stem, ids[:3])
    stems = {file_stem(name) for name in ids}
    assert len(stems) == len(ids) and all(0 < len(stem.encode()) <= 200 for stem in stems)


def test_a_terminal_gets_no_control_codes():
    assert printable("a\x1b[2J\n\u202eé") == "a\\x1b[2J\\n\\u202eé"


@given(st.text("'=+-@\t a", max_size=6))
def test_a_cell_is_never_a_formula_and_reads_back(text):
    cell = spreadsheet_safe(text)
    assert not cell.lstrip(" ").startswith(tuple("=+-@\t"))
    assert from_spreadsheet_safe(cell) == text
