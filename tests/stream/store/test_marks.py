import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.kernels import consensus
from coilscan.stream.errors import InputError
from coilscan.stream.store.marks import find_marks, marks_path, read_marks, update_expert, write_marks
from support.files import FILES, save

MARKS = {"André": [40, 85], "b": [41], "d": []}


@pytest.mark.parametrize("name", ["plain", "excel"])
def test_four_experts_and_two_ideal_edges(name):
    sheet = find_marks(name, FILES)
    assert len(sheet.marks) == 4 and sheet.groups is None
    assert consensus(sheet.marks) == [[40, 41, 39], [85, 84, 86]]


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "cp1252", "utf_16"])
@pytest.mark.parametrize(
    "text",
    [
        "expert,position\nAndré,40\nAndré,85\nb,41\nd,\n",
        "sep=;\rCoil 4711\r\rPOSITION;Note;Expert\r40,0;x;André\r;;\r85;;ANDRÉ \r41;;b\r-;;d\rEnd of list",
        '"Expert"\t"Position [scans]"\r\nAndré\t40\r\nAndré\t85.0\r\nAndré\t85\r\nb\t41\r\nd\r\nTotal\t166',
        "# expert position\nAndré   40\n# sure\nAndré 85\nb 41\nd\n",
        "expert|position\nAndré|40\nAndré|85\nexpert|position\nb|41\nd|NaN\n",
    ],
)
def test_marks_as_people_save_them(tmp_path, text, encoding):
    assert read_marks(save(tmp_path, text.encode(encoding))).marks == MARKS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,40", "no line has the headings"),
        ("expert,position [m]\na,40", "in scans"),
        ("expert,position\na,forty", 'line 2: "forty" is not a number'),
        ("expert,position\na,-4", "line 2: .* is no position"),
        ("expert,position\na,inf", "line 2: .* is no position"),
        ("expert,position\na,40\n,85", "line 3: the expert's name is missing"),
        ("expert,position\na,40,5", "line 2: more cells than headings"),
        ("expert,position\na,40\nb;41", "line 3: .* no separator"),
        ("expert;position\na;1.234", "line 2: .* thousands"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_marks(save(tmp_path, text))


@pytest.mark.parametrize("name", ["", "Total", "---", "a\nb"])
def test_a_name_that_would_not_read_back_is_not_written(tmp_path, name):
    with pytest.raises(InputError, match="no name for an expert"):
        write_marks(tmp_path / "a.marks.csv", {name: []})


NAMES = st.text("=+@'\",;# aéñ山", max_size=6).map(lambda name: " ".join(f"{name}x".split())) | st.just(
    "expert"
)
POSITIONS = st.lists(st.integers(0, 80_000).map(lambda eighths: eighths / 8), unique=True, max_size=3)


@given(st.dictionaries(NAMES, POSITIONS, max_size=4))
def test_what_is_written_reads_back(tmp_path, marks):
    write_marks(tmp_path / "a.marks.csv", marks)
    assert read_marks(tmp_path / "a.marks.csv").marks == marks


def test_an_update_keeps_the_others_and_the_groups(tmp_path):
    path = marks_path(tmp_path, "../coil")
    assert path.parent == tmp_path and find_marks("../coil", tmp_path) is None
    write_marks(path, {"a": [40, 85], "b": [41]}, {"a": ["x", "y"], "b": ["x"]})
    sheet = update_expert(path, "A", [90, 40])
    assert sheet.marks == {"a": [40, 90], "b": [41]} and sheet.groups == {"a": ["x", None], "b": ["x"]}
    assert update_expert(path, "a", None).marks == {"b": [41]}
    update_expert(path, "b", None)
    assert find_marks("../coil", tmp_path) is None


def test_experts_who_save_at_once_lose_nothing(tmp_path):
    path = tmp_path / "a.marks.csv"
    script = (
        "import sys; from coilscan.stream.store.marks import update_expert; print(flush=True); input()\n"
        "for n in range(15): update_expert(sys.argv[1], f'{sys.argv[2]}{n}', [n])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    savers = [subprocess.Popen([sys.executable, "-c", script, path, name], **pipes) for name in "abc"]
    for saver in savers:
        saver.stdout.readline()
    for saver in savers:
        saver.stdin.write(b"\n")
        saver.stdin.flush()
    for saver in savers:
        saver.communicate()
    assert read_marks(path).marks == {f"{name}{n}": [n] for name in "abc" for n in range(15)}
    assert list(tmp_path.iterdir()) == [path]
