from hypothesis import given
from hypothesis import strategies as st

from coilscan.stream.wire.codec import decode, encode
from coilscan.stream.wire.log import Log
from coilscan.stream.wire.messages import CoilEnd, CoilStart, Scans
from support.messages import coil_messages, steps

IMAGE = steps(scans=100)


def filled(coils, limit_bytes=1 << 30, unfinished=False):
    log = Log(limit_bytes)
    messages = [
        message for passage in range(1, coils + 1) for message in coil_messages(IMAGE, passage, batch=10)
    ]
    for message in messages[: -1 if unfinished else None]:
        log.append(message, encode(message, log.end))
    return log


def read_all(log, number=0, budget_bytes=1000):
    records = []
    while number < log.end:
        frame, number = log.read(number, budget_bytes)
        records += decode(frame)
    return records


@given(st.integers(0, 35), st.integers(0, 5000))
def test_any_cursor_and_budget_give_each_later_record_once(cursor, budget_bytes):
    assert [number for number, _ in read_all(filled(3), cursor, budget_bytes)] == list(range(cursor, 36))


def test_it_holds_the_current_and_the_previous_coil():
    log = filled(4, unfinished=True)
    log.keep_from(log.end)
    assert {message.passage for _, message in read_all(log)} == {3, 4}


def test_it_holds_older_coils_while_a_consumer_would_need_them():
    log = filled(4)
    log.keep_from(12)
    assert {message.passage for _, message in read_all(log)} == {2, 3, 4}


def test_eviction_keeps_the_starts_and_ends_that_tell_what_was_lost():
    log = filled(3, limit_bytes=3000, unfinished=True)
    assert log.bytes_from(0) <= 3000
    messages = [message for _, message in read_all(log)]
    assert [(type(message), message.passage) for message in messages[:5]] == [
        (CoilStart, 1),
        (CoilEnd, 1),
        (CoilStart, 2),
        (CoilEnd, 2),
        (CoilStart, 3),
    ]
    assert all(type(message) is Scans for message in messages[5:])
    assert messages[5].first > 0 and messages[-1].stop == 100


def test_a_released_coil_is_not_offered_again_in_part():
    log = filled(2, limit_bytes=9000, unfinished=True)
    log.keep_from(12)
    assert {message.passage for _, message in read_all(log)} == {2}
