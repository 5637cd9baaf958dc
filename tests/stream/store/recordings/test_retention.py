import os
import shutil
import time

import pytest

from coilscan.stream.stages.recorder import SCORER, Recorder
from coilscan.stream.store.recordings.options import RecordOptions
from coilscan.stream.store.recordings.reading import read_summary
from coilscan.stream.store.recordings.retention import Retention
from support.recordings import SOURCE, deliver, record, scorer_log, small_coil, source_log

DAY_S = 86_400


def aged(path, days):
    os.utime(path, (time.time() - days * DAY_S,) * 2, follow_symlinks=False)
    return path


def coils_in(folder):
    return sorted(read_summary(path).coil for path in folder.iterdir())


def test_only_our_own_finished_recordings_are_deleted(tmp_path):
    old, young, unfinished, renamed, in_use = (record(tmp_path, small_coil(50)) for _ in range(5))
    os.truncate(unfinished, unfinished.stat().st_size - 1)
    renamed = renamed.rename(tmp_path / "complaint.mcap")
    marks, impostor, copy, link = (
        tmp_path / "4711.marks.csv",
        *(tmp_path / f"20200101T000000.000000Z_x_{number:016x}.mcap" for number in (1, 2, 3)),
    )
    marks.write_text("expert,position\n")
    impostor.write_text("notes")
    shutil.copy(old, copy)
    link.symlink_to(renamed)
    (tmp_path / "kept").mkdir()
    put_aside = shutil.copy(old, tmp_path / "kept")
    for path in [*tmp_path.iterdir(), put_aside]:
        aged(path, 29 if path == young else 31)
    before = set(tmp_path.rglob("*"))
    Retention(tmp_path, 30, None).enforce(time.time_ns(), {int(read_summary(in_use).label, 16)})
    assert before - set(tmp_path.rglob("*")) == {old}


def test_the_oldest_go_as_new_ones_come(tmp_path):
    size = aged(record(tmp_path, small_coil(id="0")), 1).stat().st_size
    recorder = Recorder(tmp_path, Retention(tmp_path, None, 2.5 * size / 1e9))
    for number in range(1, 4):
        messages = source_log(small_coil(id=str(number)))
        deliver(recorder, messages, SOURCE)
        deliver(recorder, scorer_log(messages), SCORER, time.time_ns() + number * 10**9)
        recorder.tick(time.time_ns() + number * 10**9 + 5 * 10**8)
        assert coils_in(tmp_path) == [str(number - 1), str(number)]


def test_a_size_limit_spares_the_newest(tmp_path):
    for number in range(3):
        aged(record(tmp_path, small_coil(50, id=str(number))), 3 - number)
    Recorder(tmp_path, Retention(tmp_path, None, 1e-9)).close()
    assert coils_in(tmp_path) == ["2"]


@pytest.mark.parametrize("limit", [{"keep_days": 0}, {"keep_gb": -1}, {"keep_gb": float("nan")}])
def test_a_limit_that_would_delete_everything_is_refused(limit):
    with pytest.raises(ValueError, match="must be above 0"):
        RecordOptions(**limit)
