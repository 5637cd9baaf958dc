"""Lets work that no scan waits for give way to the work that scans do wait for.

A lower priority is not enough. Linux lets a running thread finish its time slice, however nice it is, so a
scan that wakes on the same core waits for a millisecond or more. But since Linux 6.12 a thread can choose its
slice, and a thread with a shorter one then interrupts it at once. Its share of the CPU stays the same.
So unlike an idle priority, this cannot starve a recorder on a busy machine.

A choice applies to the calling thread, and to the threads that it starts from then on. It does nothing where
the system has no such setting or refuses it, or where the user has chosen a policy.
"""

import ctypes
import os
import platform
import struct
import sys

SHORT_SLICE_NS, LONG_SLICE_NS = 100_000, 5_000_000
"""The usual slice is 0.7 to 3 ms."""

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # Python has no call for it, and nor has an older C library
_SCHED_ATTR = struct.Struct("IIQiIQQQ")  # size, policy, flags, niceness, priority, slice, deadline, period


def give_way() -> None:
    """For a node that no scan waits for. As a batch thread, it also interrupts no other when it wakes."""
    _choose_slice(LONG_SLICE_NS, batch=True)


def go_first() -> None:
    """For a node on the scans' way. Its scans also pass the chores of the node before it."""
    _choose_slice(SHORT_SLICE_NS, batch=False)


def _choose_slice(slice_ns: int, *, batch: bool) -> None:
    if sys.platform != "linux" or sys.maxsize < 2**32 or os.sched_getscheduler(0) != os.SCHED_OTHER:
        return
    if call := _SCHED_SETATTR.get(platform.machine()):
        policy = os.SCHED_BATCH if batch else os.SCHED_OTHER
        wish = _SCHED_ATTR.pack(_SCHED_ATTR.size, policy, 0, os.nice(0), 0, slice_ns, 0, 0)
        ctypes.CDLL(None).syscall(ctypes.c_long(call), ctypes.c_long(0), wish, ctypes.c_long(0))
