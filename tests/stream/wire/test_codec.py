import contextlib
import struct

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.stream.wire.batches import joined
from coilscan.stream.wire.codec import as_samples, decode, encode
from coilscan.stream.wire.messages import (
    Change,
    CoilEnd,
    CoilStart,
    Control,
    Cursor,
    Events,
    Health,
    Heartbeat,
    Reply,
    Results,
    Scans,
    WireError,
)
from support.messages import scans_of, steps

MESSAGES = [
    CoilStart(
        passage=7, width=2, coil="Bund ä/1", scale=0.1, places=[-1.0, 1.0], marks={"a": [3.0], "b": []}
    ),
    CoilEnd(passage=7, scans=9, complete=False, reason="why"),
    Change(passage=7, position=4, label="burner"),
    Events(passage=7, events=[{"event": "edge", "position": 3}]),
    Results(
        passage=7,
        first=1,
        stop=2,
        watermark=0.5,
        received_ns=5,
        due_ns=bytes(8),
        trace=bytes(48),
        events=[(0.0, {"event": "edge"})],
    ),
    Heartbeat(epoch=3, end=9, nodes=[Health(name="n", role="source", alarms={"disk": "full"})]),
    Cursor(role="scorer", epoch=3, next=4, keep=2),
    Control(command="speed", speed_m_s=2.5),
    Reply(ok=True, text="done"),
]
RECORDS = [*map(encode, MESSAGES), encode(scans_of(steps(width=3), 0, 2))]


def json_record(kind, body):
    return struct.pack("<2sBBIQQ", b"CS", 1, kind, len(body), 0, 1) + body


def test_messages_come_back_alone_and_in_a_bundle():
    records = [encode(message, number) for number, message in enumerate(MESSAGES)]
    assert [decode(record)[0] for record in records] == decode(b"".join(records)) == list(enumerate(MESSAGES))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
@pytest.mark.parametrize("distance", [None, np.array([0.5, np.nan, 2])])
@pytest.mark.parametrize("due_ns", [None, np.array([7, 8, 9])])
def test_scans_come_back_exactly_and_aligned(dtype, distance, due_ns):
    samples = np.asfortranarray(np.arange(15).reshape(3, 5), dtype)
    sent = Scans(
        passage=2, first=40, samples=samples, times_ns=np.array([1, 2, 3]), distance=distance, due_ns=due_ns
    )
    _, (_, received) = decode(encode(Reply(ok=True, text="odd")) + encode(sent))
    np.testing.assert_equal(msgspec.structs.asdict(received), msgspec.structs.asdict(sent))
    assert received.samples.dtype == dtype and received.samples.flags.aligned


@pytest.mark.parametrize(
    ("dtype", "travels_as"),
    [("?", "u1"), (">u2", "u2"), ("i2", "f4"), ("f2", "f4"), ("i4", "f8"), ("u4", "f8"), (">f8", "f8")],
)
def test_samples_are_never_narrowed(dtype, travels_as):
    assert as_samples(np.ones((1, 1), dtype)).dtype == travels_as


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"", "cut short"),
        (RECORDS[-1][:-1], "cut short by 1 bytes"),
        (b"\x80\x04" + RECORDS[0][2:], "not a coilscan message"),
        (b"CS\x02" + RECORDS[0][3:], "wire version 2; this coilscan speaks 1"),
        (json_record(99, b"{}"), "no such kind"),
        (json_record(1, b"{}"), "width"),
        (json_record(1, b'{"width": 16385}'), "16384"),
        (json_record(1, b'{"width": 2, "scale": 0}'), "scale"),
        (json_record(1, b'{"width": 2, "places": [1, 0]}'), "ascend"),
        (json_record(1, b'{"width": 2, "settings": {"a": ' + b"[" * 100_000), "malformed"),
        (json_record(2, struct.pack("<QIHBB", 0, 2**31, 16384, 4, 0)), "are not 2147483648 scans"),
        (json_record(2, struct.pack("<QIHBB", 2**63, 1, 1, 1, 0) + bytes(9)), "out of range"),
        (json_record(2, struct.pack("<QIHBB", 0, 1, 1, 9, 0) + bytes(9)), "sample type 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(frame, cause):
    with pytest.raises(WireError, match=cause):
        decode(frame)


def test_only_unbroken_runs_of_like_scans_are_joined():
    image = steps()
    change = Change(passage=1, position=3)
    messages = [
        scans_of(image, 0, 1),
        scans_of(image, 1, 3),
        change,
        scans_of(image, 3, 4),
        scans_of(image, 5, 6),
    ]
    messages += [scans_of(image, 6, 7, passage=2), scans_of(image.astype("f8"), 7, 8, passage=2)]
    first, second, *rest = joined(messages)
    np.testing.assert_equal(msgspec.structs.asdict(first), msgspec.structs.asdict(scans_of(image, 0, 3)))
    assert second is change and [(batch.first, batch.stop) for batch in rest] == [
        (3, 4),
        (5, 6),
        (6, 7),
        (7, 8),
    ]


def test_an_oversized_message_is_not_sent():
    with pytest.raises(WireError, match="over the limit"):
        encode(scans_of(np.zeros((129, 16384)), 0, 129))


@pytest.mark.parametrize("record", RECORDS, ids=range(len(RECORDS)))
def test_every_truncation_is_noticed(record):
    for size in range(len(record)):
        with pytest.raises(WireError):
            decode(record[:size])


@given(st.sampled_from(RECORDS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4))
def test_damage_is_refused_or_gives_a_message_that_can_be_sent_on(record, damage):
    frame = bytearray(record)
    for at, value in damage:
        frame[at % len(frame)] = value
    with contextlib.suppress(WireError):
        for number, message in decode(bytes(frame)):
            assert type(decode(encode(message, number))[0][1]) is type(message)
