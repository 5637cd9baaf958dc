import numpy as np
import pandas
import pytest

from coilscan.stream.store.files import describe, read_coil, write_coil
from coilscan.stream.store.options import ReadOptions
from support.files import FILES, PLAIN, read, refused, same, save, table

UNROUNDED = PLAIN + np.random.default_rng(0).random(PLAIN.shape)
ZONES = [f"Zone {n}" for n in range(1, 9)]


def losing(values, rows):
    values = values.copy()
    values[rows] = np.nan
    return values


@pytest.mark.parametrize("name", ["plain.csv", "excel-de.csv", "extra-columns.csv", "pandas-index.csv"])
@pytest.mark.parametrize("spacers", [1, 2])
def test_a_spreadsheets_spacers_give_the_clean_result(tmp_path, name, spacers):
    lines = (FILES / name).read_bytes().splitlines()
    separator = b";" if b";" in lines[50] else b","
    lines[50:50] = [separator * lines[50].count(separator)] * spacers
    coil = read(save(tmp_path, b"\r\n".join(lines)))
    same(coil.celsius(), PLAIN)
    assert "left out (from line 51, see --empty-rows)" in describe(coil)


def test_empty_rows_around_a_spreadsheets_table_are_no_scans(tmp_path):
    same(read(save(tmp_path, ",,,,,,,\n" * 5 + table(PLAIN) + ",,,,,,,\n" * 50)).celsius(), PLAIN)


@pytest.mark.parametrize(
    ("values", "header", "cause"),
    [
        (losing(PLAIN, [30]), True, "headings are those of pandas"),
        (losing(PLAIN, [0, 119]), True, "headings are those of pandas"),
        (losing(PLAIN[:, :1], [30]), True, "headings are those of pandas"),
        (losing(PLAIN[:, :1], [30]), False, 'would not write ""'),
        (losing(PLAIN, [30, 31, 32]), False, "3 come together"),
        (losing(UNROUNDED, [30]), ZONES, "spelled as by a program"),
        (losing(losing(PLAIN, [30]), np.s_[:, 3]), ZONES, "missing readings are empty too"),
    ],
)
def test_lost_scans_from_pandas_are_refused_until_the_flag_settles_them(tmp_path, values, header, cause):
    path = save(tmp_path, pandas.DataFrame(values).to_csv(index=False, header=header))
    assert cause in refused(path) and "--empty-rows lost" in refused(path)
    same(read(path, empty_rows="lost").celsius(), values)
    same(read(path, empty_rows="skip").celsius(), values[~np.isnan(values).all(axis=1)])


def test_a_lost_scan_with_its_number_keeps_its_place(tmp_path):
    values = losing(UNROUNDED, [0, 30, 31, 32, 119])
    same(read(save(tmp_path, pandas.DataFrame(values).to_csv())).celsius(), values)


def test_a_distance_tells_a_spacer_from_a_lost_scan(tmp_path):
    head, values = ",".join(["distance", *ZONES]) + "\n", np.c_[np.arange(120) / 2, UNROUNDED]
    spaced = head + table(values[:30]) + ",,,,,,,,\n" + table(values[30:])
    same(read(save(tmp_path, spaced)).celsius(), UNROUNDED)
    path = save(tmp_path, head + table(values[:30]) + ",,,,,,,,\n" + table(values[31:]))
    assert refused(path).startswith("line 32 is empty") and "the distance jumps" in refused(path)
    same(read(path, empty_rows="lost").distance, losing(values, [30])[:, 0])
    # It cannot show what was lost before the first scan.
    assert "--empty-rows" in refused(save(tmp_path, head + ",,,,,,,,\n" + table(values[1:])))


def test_a_workbooks_empty_rows(tmp_path):
    values, path = losing(UNROUNDED.round(6), [30]), tmp_path / "coil.xlsx"
    pandas.DataFrame(values, columns=ZONES).to_excel(path, index=False)
    same(read(path).celsius(), np.delete(values, 30, axis=0))
    pandas.DataFrame(values).to_excel(path, index=False)
    assert refused(path).startswith("row 32 is empty")
    same(read(path, empty_rows="lost").celsius(), values)


def test_lost_scans_get_times_that_never_run_backwards(tmp_path):
    lines = (FILES / "historian.txt").read_bytes().splitlines()
    lines[-10] = b";" * 8
    coil = read(save(tmp_path, b"\n".join(lines)), empty_rows="lost")
    same(coil.celsius(), losing(PLAIN, [110]))
    assert np.diff(coil.times_ns)[108:112].tolist() == [10**9, 0, 2 * 10**9, 10**9]


@pytest.mark.parametrize("pixels", [1, 8])
@pytest.mark.parametrize("flag", [None, "skip", "lost"])
def test_exported_lost_scans_read_back(tmp_path, pixels, flag):
    values = losing(UNROUNDED[:, :pixels], [0, 30, 31, 32, 119])
    np.save(tmp_path / "coil.npy", values)
    write_coil(read_coil(tmp_path / "coil.npy", ReadOptions()), tmp_path / "coil.csv")
    same(read(tmp_path / "coil.csv", empty_rows=flag).celsius(), values)
