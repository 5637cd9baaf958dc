import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.stream.sources.line_clock import LineClock

MS = 10**6
EPOCH_NS = 1_800_000_000 * 10**9


def stamped(arrivals_ms, rate_hz=100):
    """Lines that arrive at the same moment arrive together."""
    clock = LineClock(rate_hz, EPOCH_NS - 20 * MS)
    moments, counts = np.unique(arrivals_ms, return_counts=True)
    times = [
        clock.times_ns(int(count), EPOCH_NS + round(at * MS))
        for at, count in zip(moments, counts, strict=True)
    ]
    return (np.concatenate(times) - EPOCH_NS) / MS


def test_lines_that_arrive_in_bursts_get_even_times():
    taken = np.arange(1, 2001) * 10.0
    times = stamped(np.ceil(taken / 200) * 200)
    np.testing.assert_allclose(times, taken, atol=0.01)


def test_jitter_and_a_long_hold_up_leave_the_times_near_the_truth():
    taken = np.arange(3000) * 10.0
    arrivals = taken + np.random.default_rng(0).exponential(3, 3000) * (taken > 0)
    arrivals[1000:1250] = taken[1250] + np.arange(250) // 50 / 10
    times = stamped(np.maximum.accumulate(arrivals))
    assert abs(times - taken).max() < 3
    assert np.diff(times).min() > 7


@pytest.mark.parametrize("true_hz", [90, 99.5, 110])
def test_a_rate_other_than_the_stated_one_is_learnt(true_hz):
    taken = np.arange(2000) * 1000 / true_hz
    times = stamped(taken[np.minimum(np.arange(2000) // 5 * 5 + 4, 1999)])
    np.testing.assert_allclose(times[1000:], taken[1000:], atol=0.5)


def test_after_a_pause_that_is_never_made_up_the_times_catch_up():
    taken = np.arange(1000) * 10.0 + 800 * (np.arange(1000) >= 300)
    np.testing.assert_allclose(stamped(taken)[550:], taken[550:], atol=0.5)


def test_a_clock_that_is_set_back_is_followed():
    clock = LineClock(100, EPOCH_NS)
    clock.times_ns(1, EPOCH_NS)
    assert clock.times_ns(2, EPOCH_NS - 1000 * MS) == [EPOCH_NS - 1010 * MS, EPOCH_NS - 1000 * MS]


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 3000 * MS)), max_size=30))
def test_times_never_fall_and_lie_between_the_start_and_the_arrival(bursts):
    clock, arrival_ns, last_ns = LineClock(100, EPOCH_NS), EPOCH_NS, EPOCH_NS
    for count, wait_ns in bursts:
        arrival_ns += wait_ns
        times = clock.times_ns(count, arrival_ns)
        assert len(times) == count
        assert [last_ns, *times, arrival_ns] == sorted([last_ns, *times, arrival_ns])
        last_ns = times[-1]
