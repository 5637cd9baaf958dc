"""What tuning and scoring cost, and how that grows: one thread's CPU time, the least of a few runs."""

import math
import random
import tempfile
import time
import tracemalloc
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from coilscan.kernels import segment
from coilscan.kernels.assessment import RollingScore, Scoring, assess, consensus
from coilscan.kernels.settings import Settings
from coilscan.simulators import SimOptions, SimulatedCoil, simulate_coil
from coilscan.stream.config import Config
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.marks import MarkSheet, marks_path, write_marks
from coilscan.stream.studies.bench.rows import Row
from coilscan.stream.studies.cases import Case
from coilscan.stream.studies.grids import grids_for, scale_of
from coilscan.stream.studies.sweeping import Plan, sweep_case
from coilscan.stream.studies.tuning import run_study

SWEEP_SHARE = 1 / 8
LINEAR_SLACK = 1.2
N_LOG_N_SLACK = 1.5

_Edges = tuple[list[float], list[float]]


def measure(scans: int = 10_000, coils: int = 8, edges: int = 100_000) -> list[Row]:
    """Studies are of `coils` and of ten times as many; `edges` is the larger of two sizes."""
    coil = simulate_coil(SimOptions(seed=1, scans=scans))
    return [*shared_work(coil), *growth_in_coils(coil, coils), *growth_in_edges(edges)]


def shared_work(coil: SimulatedCoil) -> Iterator[Row]:
    """The default grid's sweep, with the consensus and the human level, against a call for each setting."""
    marks = {expert: [float(mark) for mark in own] for expert, own in coil.marks.items()}
    ideal = consensus(marks)
    for clean in (True, False):
        case = Case(
            Path(),
            Coil(coil.id, coil.image),
            Path(),
            MarkSheet(marks),
            Settings(clean=clean),
            Scoring(),
            ("", ""),
        )
        plan = Plan("ssr", grids_for([scale_of(case)], Config()))
        grid = [{**settings, "clean": clean} for settings in plan.grids[0].settings()]

        def separately() -> list[float]:
            return [assess(segment(coil.image, **settings), ideal).ssr for settings in grid]  # noqa: B023

        shared = array("d", sweep_case(plan, case).scores)[-len(grid) :]
        differing = sum(one != other for one, other in zip(shared, separately(), strict=True))
        ours, against = 1e3 * _seconds(partial(sweep_case, plan, case)), 1e3 * _seconds(separately)
        what = f"sweep of {len(grid)} settings{'' if clean else ', no cleaning'}"
        met = ours <= SWEEP_SHARE * against
        yield Row(f"{what}, ms", ours, against, ours / against, "≤ 1/8", met, "against separate calls")
        yield Row(f"{what}, scores that differ", differing, None, None, "0", not differing)


def growth_in_coils(coil: SimulatedCoil, few: int) -> Iterator[Row]:
    """Whole studies from files, in one process."""
    config, per_coil_ms, peak_mib = Config({"jobs": 1, "fresh": True}), [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Not .npy: those are mapped, and mapped memory escapes the count.
        np.savez(folder / "0.npz", samples=coil.image)
        for count in (few, 10 * few):
            for number in range(count):
                write_marks(marks_path(folder, str(number)), coil.marks)
                if not (copy := folder / f"{number}.npz").exists():
                    copy.hardlink_to(folder / "0.npz")
            study = partial(run_study, [folder], config)
            per_coil_ms.append(1e3 * _seconds(study, runs=2) / count)
            tracemalloc.start()
            try:
                study()
                peak_mib.append(tracemalloc.get_traced_memory()[1] / 2**20)
            finally:
                tracemalloc.stop()
    for what, (small, large) in {"ms a coil": per_coil_ms, "peak MiB allocated": peak_mib}.items():
        met = large <= LINEAR_SLACK * small
        what = f"study of {10 * few} coils, {what}"
        yield Row(what, large, small, large / small, f"≤ {LINEAR_SLACK}", met, f"against {few} coils")


def growth_in_edges(many: int) -> Iterator[Row]:
    """The time for `many` edges against the time for a tenth of them, scaled up as n log n."""
    rng = random.Random(1)

    def drawn(draw: Callable[[int], float], count: int) -> _Edges:
        return [draw(count) for _ in range(count)], [draw(count) for _ in range(count)]

    scattered = partial(drawn, lambda count: rng.randrange(100 * count))
    trials: list[tuple[str, Callable[[list[float], list[float]], object], Callable[[int], _Edges], int]] = [
        ("assess, scattered", assess, scattered, many),
        ("assess, duplicated", assess, partial(drawn, lambda _: rng.randrange(10)), many),
        ("assess, clustered", assess, lambda n: (list(range(n)), list(range(5 * n, 6 * n))), many),
        ("rolling score, scattered", _roll, scattered, many // 10),
    ]
    for what, work, edges, count in trials:
        few = count // 10
        ours, small = (1e3 * _seconds(partial(work, *edges(size))) for size in (count, few))
        against = small * count * math.log(count) / (few * math.log(few))
        met, note = ours <= N_LOG_N_SLACK * against, f"against n log n from {few:,}"
        yield Row(
            f"{what}, {count:,} × {count:,}, ms",
            ours,
            against,
            ours / against,
            f"≤ {N_LOG_N_SLACK}",
            met,
            note,
        )


def _roll(found: list[float], ideal: list[float]) -> None:
    rolling = RollingScore(ideal)
    for position in sorted(found):
        rolling.advance(position)
        rolling.add_found(position)


def _seconds(work: Callable[[], object], runs: int = 3) -> float:
    return min(repeat(work, "import gc; gc.enable()", time.thread_time, runs, number=1))
