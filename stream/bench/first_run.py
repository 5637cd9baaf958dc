"""The first `segment` of a new installation, which has to compile its kernels, and the one after it."""

import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from coilscan.stream.bench.rows import Row
from coilscan.stream.errors import RunError

TARGET_RATIO = 0.5
TURNS = 3
_PROGRAM = """
import numpy as np
from coilscan.kernels import segment
segment(np.random.default_rng(0).normal(150, 1, (10_000, 130)).astype(np.float32))
"""


def measure(before: Path | None) -> Iterator[Row]:
    """`before` is the Python of the installation that the target is set against."""
    what = "first segment with an empty cache, s"
    ours, theirs = [], []
    for _ in range(TURNS if before else 1):
        with tempfile.TemporaryDirectory(prefix="coilscan-") as cache:
            ours.append((*_run(Path(sys.executable), cache), _run(Path(sys.executable), cache)[0]))
        if before:
            with tempfile.TemporaryDirectory(prefix="coilscan-") as cache:
                theirs.append(_run(before, cache)[0])
    first_s, shown, second_s = map(statistics.median, zip(*ours, strict=True))
    if theirs:
        before_s = statistics.median(theirs)
        ratio = first_s / before_s
        yield Row(
            what, first_s, before_s, ratio, f"≤ {TARGET_RATIO}×", ratio <= TARGET_RATIO, "times as long"
        )
    else:
        yield Row(what, first_s, note="--before PYTHON compares it with another installation")
    yield Row("bytes of progress shown on a terminal meanwhile", shown, target="> 0", met=shown > 0)
    yield Row("the next program's first segment, s", second_s, note="with Python's start and the imports")


def _run(python: Path, cache: str) -> tuple[float, int]:
    """A new program's seconds, and how many bytes it wrote to its terminal."""
    screen, terminal = pty.openpty()
    shown, start_s = b"", time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    try:
        with subprocess.Popen([python, "-P", "-c", _PROGRAM], stderr=terminal, env=environment) as process:
            while process.poll() is None or select.select([screen], [], [], 0)[0]:
                if select.select([screen], [], [], 0.01)[0]:
                    shown += os.read(screen, 4096)
    finally:
        os.close(screen)
        os.close(terminal)
    if process.returncode:
        raise RunError(f"{python} could not segment a coil: {shown[-300:].decode(errors='replace').strip()}")
    return time.perf_counter() - start_s, len(shown)
