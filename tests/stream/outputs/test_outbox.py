from coilscan.stream.outputs.outbox import Letter, Outbox


def letter(number, kind):
    return Letter(number, kind, "t", bytes(749))  # 1,000 bytes in all


def drained(outbox):
    return [each.number for each in iter(outbox.take, None)]


def test_letters_leave_in_order_also_after_being_put_back():
    outbox = Outbox()
    for number, kind in enumerate(["score", "alarm", "edge", "alarm_cleared", "score"]):
        outbox.add(letter(number, kind))
    for taken in reversed([outbox.take() for _ in range(3)]):
        outbox.put_back(taken)
    assert drained(outbox) == [0, 1, 2, 3, 4]


def test_a_flood_of_other_events_pushes_out_no_alarm():
    outbox = Outbox(room_bytes=3000)
    for number in range(1000):
        outbox.add(letter(number, "alarm" if number in (1, 500) else "score"))
    assert (outbox.dropped, outbox.dropped_alarms, outbox.overflowed) == (995, 0, True)
    assert drained(outbox) == [1, 500, 997, 998, 999]
    assert not outbox.overflowed


def test_alarms_are_bounded_too_and_the_newest_stay():
    outbox = Outbox(room_bytes=3000)
    for number in range(10):
        outbox.add(letter(number, "alarm"))
    assert (drained(outbox), outbox.dropped_alarms) == ([7, 8, 9], 7)
