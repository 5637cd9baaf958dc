import hashlib
import json
import os
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import NonSeekingReader, make_reader
from mcap.writer import Writer as McapWriter

from coilscan.stream import version
from coilscan.stream.config import Config
from coilscan.stream.errors import InputError
from coilscan.stream.sources.playback import coil_start
from coilscan.stream.store.recordings.reading import read_recording, read_summary
from coilscan.stream.store.recordings.writing import Writer
from coilscan.stream.wire.messages import CoilEnd, CoilStart, Scans
from support.recordings import TIME_NS, chunks_of, record, small_coil, with_right_checksums

FORMAT_1 = Path(__file__).parents[3] / "data" / "recording-format-1.mcap"
RICH = small_coil(
    offset=5.0,
    no_reading=65535,
    clip=(10, 4000),
    places=np.array([0.0, 1, 2, 4, 7, 11]),
    distance=np.arange(600) * 0.02,
    times_ns=TIME_NS + np.arange(600) * 10**7,
    gaps=((0, 3), (450, 20), (590, 10)),
    product="DC04",
    marks={"a": [300.0], "b": []},
    changes=(290, 290),
)
KEPT = np.isfinite(RICH.celsius()[:, 0])


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    config = Config({"length": 41, "threshold": 3.0, "limits": {"mean": {"high": 165.0}}})
    return record(tmp_path_factory.mktemp("rich"), RICH, config)


def read_bytes(folder, data):
    """The recording that these bytes make, or None if they are refused in one line."""
    path = folder / "changed.mcap"
    path.write_bytes(data)
    try:
        read_summary(path)
        return read_recording(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return None


def assert_true_beginning(recording, whole):
    count = len(recording.coil.samples)
    np.testing.assert_array_equal(recording.coil.celsius(), RICH.celsius(0, count))
    for column in "times_ns", "distance":
        kept = KEPT[:count]
        assert (getattr(recording.coil, column)[kept] == getattr(RICH, column)[:count][kept]).all()
    assert recording.events == whole.events[: len(recording.events)]
    assert recording.damage in recording.coil.notes
    assert recording.coil.cut_short or count == len(RICH.samples)


def scans_of(first, samples, distance=None):
    return Scans(first=first, samples=samples, times_ns=np.arange(len(samples)) + first, distance=distance)


def test_all_that_a_coil_brings_comes_back(rich):
    recording = read_recording(rich)
    coil = recording.coil
    assert coil.samples.dtype == np.uint16 and (coil.samples[KEPT] == RICH.samples[KEPT]).all()
    assert (coil.samples[~KEPT] == 65535).all()
    np.testing.assert_array_equal(coil.distance, np.where(KEPT, RICH.distance, np.nan))
    assert (coil.times_ns[3:590] == RICH.times_ns[3:590]).all()
    assert (coil.places == RICH.places).all()
    for field in "id", "scale", "offset", "no_reading", "clip", "gaps", "product", "marks", "changes":
        assert getattr(coil, field) == getattr(RICH, field)
    assert (coil.settings["length"], coil.settings["limits"]) == (41, {"mean": {"high": 165.0}})
    assert {"algorithm", "membership"} < set(coil.settings), "defaults are recorded too: they may change"
    assert (recording.damage, coil.cut_short, recording.software) == (None, None, version())
    assert coil.notes == ("it lacks 33 of its scans",)


def test_the_summary_agrees_with_the_events(rich):
    recording, summary = read_recording(rich), read_summary(rich)
    kinds, end = [event["event"] for event in recording.events], recording.events[-1]
    assert summary == recording.summary
    assert (summary.coil, summary.scanner, summary.label) == ("4711", "sim", end["pass"])
    assert (summary.time_ns, summary.product, summary.scans, summary.lost) == (TIME_NS, "DC04", 600, 33)
    assert (summary.edges, summary.alarms) == (kinds.count("edge"), kinds.count("alarm"))
    assert summary.ssr == end["ssr"] is not None and summary.edges
    assert summary.finished and not summary.complete and not summary.provisional


@pytest.mark.parametrize("finished", [True, False])
def test_a_summary_reads_no_scans(tmp_path, monkeypatch, finished):
    path = record(tmp_path, small_coil(40_000, "f8"), batch=2000)
    if not finished:
        os.truncate(path, path.stat().st_size - 1)
    asked, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda file, size, at: asked.append(size) or pread(file, size, at))
    monkeypatch.delattr(os, "preadv")
    summary = read_summary(path)
    assert (summary.scans, summary.finished) == (40_000, finished)
    assert sum(asked) < (2000 if finished else path.stat().st_size / 20)


def test_the_mcap_library_reads_it_by_its_index_and_in_sequence(rich):
    with rich.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        indexed = [(channel.topic, message.data) for _, channel, message in reader.iter_messages()]
        assert reader.get_summary().statistics.message_count == len(indexed)
        events = [json.loads(message.data) for *_, message in reader.iter_messages(topics=["/events"])]
        file.seek(0)
        in_sequence = NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False)
        assert [(channel.topic, message.data) for _, channel, message in in_sequence] == indexed
    assert events == read_recording(rich).events
    assert {json.loads(data)["speed_m_s"] for topic, data in indexed if topic == "/speed"} == {2.0}
    rows = []
    for data in (data for topic, data in indexed if topic == "/scans"):
        _, count, width, code, has_distance = struct.unpack_from("<QIHBB", data)
        assert (width, code, has_distance) == (6, 2, 1)
        rows.append(np.frombuffer(data, "<u2", offset=16 + 16 * count).reshape(count, width))
    assert (np.concatenate(rows) == RICH.samples[KEPT]).all()


def test_a_file_of_format_1_opens_whole():
    """Simulated scans, recorded by coilscan 0.1.0. Never make the file again: users have files like it."""
    recording = read_recording(FORMAT_1)
    coil = recording.coil
    assert recording.damage is None and recording.summary == read_summary(FORMAT_1)
    assert (coil.id, coil.product, coil.scale, coil.offset) == ("format-1", "DC04", 0.1, 50.0)
    assert (coil.samples.shape, coil.gaps, coil.changes) == ((800, 16), ((100, 7),), (400,))
    assert (coil.no_reading, coil.clip, coil.places[-1]) == (0, (1, 4000), 1.5)
    assert hashlib.sha256(coil.samples.tobytes()).hexdigest().startswith("a485cce7a2d1f698")
    assert (coil.distance[-1], coil.times_ns[-1]) == (pytest.approx(159.8), TIME_NS + 799 * 10**7)
    assert (coil.settings["length"], coil.settings["limits"]) == (61, {"mean": {"low": 20.0}})
    assert len(coil.marks) == 7 and len(recording.events) == 8
    assert [event["position"] for event in recording.events if event["event"] == "edge"] == [425]


def test_sample_types_and_distances_may_change_within_a_coil(tmp_path):
    path = tmp_path / "mixed.mcap"
    with Writer(path, CoilStart(width=2)) as writer:
        writer.add_scans(scans_of(0, np.array([[1, 65535]], "u2"), np.array([0.5])))
        writer.add_scans(scans_of(2, np.array([[0.1, np.inf]], "f4")))
    coil = read_recording(path).coil
    np.testing.assert_array_equal(coil.samples, np.array([[1, 65535], [np.nan] * 2, [0.1, np.inf]], "f4"))
    np.testing.assert_array_equal(coil.distance, [0.5, np.nan, np.nan])


@settings(max_examples=300)
@given(st.data())
def test_a_changed_byte_is_never_passed_over(rich, data):
    changed = bytearray(rich.read_bytes())
    near_a_head = st.sampled_from([start for start, _ in chunks_of(changed)]).flatmap(
        lambda start: st.integers(start - 32, start + 96)
    )
    changed[data.draw(near_a_head | st.integers(0, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
    if recording := read_bytes(rich.parent, changed):
        assert_true_beginning(recording, read_recording(rich))


@settings(max_examples=150)
@given(st.data(), st.booleans())
def test_a_tail_that_is_missing_or_zeroed_costs_only_itself(rich, data, zeroed):
    whole = rich.read_bytes()
    cut = data.draw(st.integers(0, len(whole) - 1))
    recording = read_bytes(rich.parent, whole[:cut] + bytes(zeroed * (len(whole) - cut)))
    heads = [start + 80 for start, stop in chunks_of(whole) if whole[start + 58] == 2 and stop + 31 <= cut]
    if heads:
        assert_true_beginning(recording, read_recording(rich))
        assert len(recording.coil.samples) >= sum(struct.unpack_from("<QI", whole, heads[-1]))


def test_a_missing_chunk_is_damage_and_not_a_gap(rich):
    whole = rich.read_bytes()
    starts = [start for start, _ in chunks_of(whole)]
    recording = read_bytes(rich.parent, whole[: starts[2]] + whole[starts[3] :])
    assert_true_beginning(recording, read_recording(rich))
    assert "damaged" in recording.damage and len(recording.coil.samples) == 103


@settings(max_examples=300)
@given(st.data())
def test_forged_sizes_and_values_are_survived_in_little_memory(rich, data):
    changed = bytearray(rich.read_bytes())
    start, stop = data.draw(st.sampled_from(list(chunks_of(changed))))
    at = data.draw(st.integers(start, start + 96) | st.integers(start, stop))
    lie = data.draw(st.sampled_from([b"\xff" * 8, b"\xff\xff\xff\x7f", bytes(4), b"\0\0\0\x40", b"-", b"[]"]))
    changed[at : at + len(lie)] = lie
    if recording := read_bytes(rich.parent, with_right_checksums(changed)):
        assert coil_start(recording.coil).scans == len(recording.coil.times_ns) < 10**8


@pytest.mark.parametrize("ends_in_gap", [True, False])
def test_a_vast_gap_is_not_allocated(tmp_path, ends_in_gap):
    path = tmp_path / "vast.mcap"
    with Writer(path, CoilStart(width=4)) as writer:
        for first in (0,) if ends_in_gap else (0, 2**39):
            writer.add_scans(scans_of(first, np.ones((5, 4))))
        writer.add_end(CoilEnd(scans=2**39 + 5))
        writer.finish()
    tracemalloc.start()
    recording = read_recording(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 20 and recording.coil.samples.shape == (5, 4)
    assert "too long to hold" in recording.damage and recording.coil.cut_short


def test_a_compressed_chunk_is_never_unpacked(rich, tmp_path):
    with (tmp_path / "bomb.mcap").open("wb") as file:
        writer = McapWriter(file)
        writer.start()
        writer.add_message(writer.register_channel("/scans", "coilscan.scans", 0), 0, bytes(30 << 20), 0)
        writer.finish()
    with pytest.raises(InputError, match="an MCAP file, but not one that coilscan wrote"):
        read_recording(tmp_path / "bomb.mcap")
    bomb, whole = (tmp_path / "bomb.mcap").read_bytes(), rich.read_bytes()
    ours = whole[: list(chunks_of(whole))[2][0]]
    tracemalloc.start()
    recording = read_bytes(tmp_path, ours + bomb[17 + struct.unpack_from("<Q", bomb, 9)[0] :])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 20 and "damaged (a chunk is malformed)" in recording.damage


def test_other_files_are_refused_with_the_cause(rich, tmp_path):
    whole = rich.read_bytes()
    for data, cause in [
        (b"", "nothing can be read: it breaks off before the coil's start"),
        (b"1,2,3\n" * 100, "not a recording"),
        (whole.replace(b"format 1", b"format 2"), "a recording of format 2; this coilscan reads format 1"),
        (whole[: list(chunks_of(whole))[1][0]], "holds no scans; the recording is unfinished"),
    ]:
        (tmp_path / "x.mcap").write_bytes(data)
        with pytest.raises(InputError, match=rf"x\.mcap: {cause}"):
            read_recording(tmp_path / "x.mcap")
