import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coilscan.stream.errors import InputError
from coilscan.stream.store.tables.grid import LineGrid
from support.files import PLAIN, read, same, save, table


@pytest.mark.parametrize(
    ("separator", "spelling"), [(",", "{}"), ("\t", "{}"), (" ", "{:8.2f}"), (";", " {} ")]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_rectangle_is_turned_as_text(tmp_path, separator, spelling, ending):
    text = ("Coil\n\n" + table(PLAIN.T, separator, spelling.format)).replace("\n", ending).rstrip()
    grid = LineGrid(np.frombuffer(text.encode(), np.uint8), "utf_8")
    grid.separator = separator
    assert isinstance(grid.transposed(), LineGrid)
    same(read(save(tmp_path, text), transpose=True).celsius(), PLAIN)


@settings(max_examples=200)
@given(
    separator=st.sampled_from(",; \t"),
    damage=st.lists(st.tuples(st.integers(0, 280), st.sampled_from(b'\t\n\r "#,-.;e9\xb0')), max_size=3),
)
def test_a_damaged_table_is_turned_or_refused_alike_both_ways(tmp_path, separator, damage):
    data = bytearray(table(PLAIN[:12, :4].T, separator).encode())
    for at, byte in damage:
        data[at] = byte
    try:
        assert read(save(tmp_path, bytes(data)), transpose=True).samples.size
    except InputError:
        assert damage
