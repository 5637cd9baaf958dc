"""Each case has a thread of its own, since the setting lasts for as long as its thread."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coilscan.stream.stages.priority import LONG_SLICE_NS, SHORT_SLICE_NS, give_way, go_first

SCHEDULING = Path("/proc/thread-self/sched")

pytestmark = pytest.mark.skipif(
    not SCHEDULING.exists()
    or platform.machine() not in ("x86_64", "aarch64")
    or os.sched_getscheduler(0) != os.SCHED_OTHER,
    reason="needs Linux's usual scheduler",
)


def in_a_thread(function):
    with ThreadPoolExecutor(1) as threads:
        return threads.submit(function).result()


def scheduling(wanted_ns):
    """Before Linux 6.12 no slice can be chosen."""
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    found = re.search(r"se\.slice\s*:\s*(\d+)", SCHEDULING.read_text()) if version >= (6, 12) else None
    return os.sched_getscheduler(0), os.nice(0), int(found[1]) if found else wanted_ns


@pytest.mark.parametrize(
    ("choose", "policy", "slice_ns"),
    [(give_way, "SCHED_BATCH", LONG_SLICE_NS), (go_first, "SCHED_OTHER", SHORT_SLICE_NS)],
)
def test_later_threads_follow_the_choice_and_keep_their_share_of_the_cpu(choose, policy, slice_ns):
    def after_choosing():
        choose()
        return in_a_thread(lambda: scheduling(slice_ns))

    assert in_a_thread(after_choosing) == (getattr(os, policy), os.nice(0), slice_ns)


def test_a_policy_that_the_user_chose_is_kept():
    def after_giving_way():
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        give_way()
        return os.sched_getscheduler(0)

    assert in_a_thread(after_giving_way) == os.SCHED_IDLE
