"""How right and how early the detector is with its defaults, on simulated coils and simulated experts.

Each function gives rows that set a figure of ours against a reference and a target. Every coil draws its own
strengths. Each measurement has coils of its own, and peers are tuned on yet others. The default seed is held
out: develop on seeds below 1,000, so that the published figures stay a fair test.

For one scenario and our detector alone, call `score("harsh", seed=1, coils=10).share`.
"""

import math
import statistics
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from coilscan.kernels import Segmenter, segment
from coilscan.kernels.assessment import assess, consensus, summarise
from coilscan.simulators import NUISANCES, SimOptions, SimulatedCoil, simulate_coil
from coilscan.stream.bench.quality_peers import PEERS, Crop, Peer
from coilscan.stream.bench.rows import Row
from coilscan.stream.training.examples import TAUGHT

COILS = 30
TUNING_SHARE = 1 / 3

PRESETS = {"clean": SimOptions(), "harsh": SimOptions(preset="harsh")}
STANDARD = {
    name + variant: replace(options, **changes)  # type: ignore[arg-type]
    for variant, changes in {
        "": {},
        ", 512 pixels": {"width": 512},
        ", 850-1,100 °C": {"temperatures": (850, 1100)},
    }.items()
    for name, options in PRESETS.items()
}
# These do their harm where the strip has borders and moves sideways under them.
_WITH_BORDERS = ("nozzle_streaks", "reflections", "dirty_window", "vibration")
_WANDERING = SimOptions(floor=0.2, wander=0.03, mixed_pixels=1.5)
TROUBLED: dict[str, SimOptions] = {
    name: replace(_WANDERING if name in _WITH_BORDERS else SimOptions(), nuisances=(name,))
    for name in NUISANCES
}
WIDTHS = {
    "1 pixel": SimOptions(width=1),
    "8 pixels": SimOptions(width=8),
    "2,048 pixels": SimOptions(width=2048),
}
SCENARIOS = STANDARD | TROUBLED | WIDTHS

SHARE_OF_TRUE_SSR = 0.96
MEAN_NUISANCE_SHARE = 0.94
LEAST_NUISANCE_SHARE = 0.85
HARDEST = 6
FALSE_EDGES_PER_100K_SCANS = 1
LARGE_CHANGE_C = 5
WARNING_DELAY_SCANS = 5
CONFIRMED_SHARE = 0.9
STEP_M = 0.3  # as far as the strip moves between two scans at the top of the speed ramp
SHIFT_STEPS = 3
SAME_EDGE_SCANS = 80  # half the default length: two places further apart are not one edge


class Score(NamedTuple):
    """Geometric-mean SSRs against the experts, over one scenario's coils."""

    ours: float
    true: float
    """What the true edges score."""
    peers: dict[str, tuple[float, dict[str, Any]]]
    """Each peer's score, and the settings that tuning gave it."""

    @property
    def share(self) -> float:
        return self.ours / self.true if self.true else 0.0


def measure(seed: int, coils: int = COILS, peers: Sequence[Peer] = PEERS) -> Iterator[Row]:
    """Every row, as soon as it is measured."""
    yield from accuracy(seed, coils, peers)
    yield from nuisances(seed, coils, peers)
    yield from accuracy(seed, math.ceil(coils / 3), peers, WIDTHS, LEAST_NUISANCE_SHARE)
    for peer in peers:
        if not peer.installed:
            yield Row(f"SSR against {peer.name}", None, note="skipped: pip install 'coilscan[bench]' adds it")
    per_nuisance = math.ceil(coils / 10)
    yield from false_edges(seed, 3 * coils)
    yield from false_edges(seed, per_nuisance, TROUBLED, "nuisances")
    for name in PRESETS:
        yield from early_warning(seed, 2 * coils, [name], name)
    yield from early_warning(seed, per_nuisance, TROUBLED, "nuisances")
    yield from line_speed(seed, math.ceil(coils / 3))


def _with_defaults(coil: SimulatedCoil) -> Iterable[int]:
    return list(segment(coil.image, distance=coil.distance))


def score(
    scenario: str,
    seed: int,
    coils: int,
    peers: Sequence[Peer] = (),
    detect: Callable[[SimulatedCoil], Iterable[int]] = _with_defaults,
) -> Score:
    """One of `SCENARIOS`. Each peer is first tuned on other coils of that same scenario."""
    options = SCENARIOS[scenario]
    peers = [peer for peer in peers if peer.installed and (scenario in PRESETS or not peer.presets_only)]
    count = math.ceil(coils * TUNING_SHARE) if peers else 0
    crops = [Crop(coil, options.contrast) for coil in coils_for(f"tuning {scenario}", options, seed, count)]
    tuned = [peer.tune(crops) for peer in peers]
    table = []
    for coil in coils_for(scenario, options, seed, coils):
        ideal = consensus(coil.marks)
        scores = [assess(list(found), ideal).ssr for found in (detect(coil), coil.positions)]
        if peers:
            crop = Crop(coil, options.contrast)
            scores += [peer.ssr(crop, settings) for peer, settings in zip(peers, tuned, strict=True)]
        table.append(scores)
    ours, true, *theirs = (summarise(column).geometric_mean for column in zip(*table, strict=True))
    return Score(
        ours, true, {peer.name: (ssr, best) for peer, ssr, best in zip(peers, theirs, tuned, strict=True)}
    )


def accuracy(
    seed: int,
    coils: int,
    peers: Sequence[Peer] = (),
    scenarios: Iterable[str] = tuple(STANDARD),
    least: float = SHARE_OF_TRUE_SSR,
) -> Iterator[Row]:
    """Our SSR beside that of the true edges and of each tuned peer."""
    for name in scenarios:
        yield from _score_rows(name, score(name, seed, coils, peers), least, coils)


def nuisances(
    seed: int, coils: int, peers: Sequence[Peer] = (), scenarios: Iterable[str] = tuple(TROUBLED)
) -> Iterator[Row]:
    """The same for each kind of nuisance, and the means over the kinds."""
    shares = {}
    for name in scenarios:
        result = score(name, seed, coils, peers)
        shares[name] = result.share
        yield from _score_rows(name, result, LEAST_NUISANCE_SHARE, coils)
    what = "Share of the true edges' SSR, mean over"
    for group, taught in ("left out of training", False), ("that it was trained on", True):
        if own := [share for name, share in shares.items() if (name in TAUGHT) == taught]:
            mean = statistics.fmean(own)
            yield _at_least(f"{what} the nuisances {group}", mean, MEAN_NUISANCE_SHARE, f"{len(own)} kinds")
    # Many easy kinds could hide a few hard ones in those means.
    hardest = sorted(shares, key=shares.__getitem__)[:HARDEST]
    yield Row(
        f"{what} the hardest", statistics.fmean(map(shares.__getitem__, hardest)), note=", ".join(hardest)
    )


def false_edges(
    seed: int, coils: int, scenarios: Iterable[str] = ("harsh",), label: str = "harsh"
) -> Iterator[Row]:
    """On `coils` coils of each scenario, made with no change."""
    found: Counter[str] = Counter()
    scans = 0
    for name in scenarios:
        options = replace(SCENARIOS[name], changes=0)
        for coil in coils_for(f"steady {name}", options, seed, coils):
            found[name] += len(list(_with_defaults(coil)))
            scans += options.scans
    note = f"{found.total()} in {scans:,} scans"
    if len(found) > 1:
        note += "".join(f"; {name} {count}" for name, count in (+found).most_common(3))
    what = f"False edges in 100,000 scans with no change, {label}"
    yield _at_most(what, 100_000 * found.total() / scans, FALSE_EDGES_PER_100K_SCANS, note)


def early_warning(seed: int, coils: int, scenarios: Iterable[str], label: str) -> Iterator[Row]:
    """Over `coils` coils of each scenario."""
    delays: list[float] = []
    given = confirmed = 0
    for name in scenarios:
        options = SCENARIOS[name]
        for coil in coils_for(f"warning {name}", options, seed, coils):
            segmenter = Segmenter(options.width)
            events = [*segmenter.feed(coil.image, coil.distance), *segmenter.close()]
            upheld = confirmed_warnings(events)
            given += sum(event.event == "warning" for event in events)
            confirmed += len(upheld)
            delays += [
                warning_delay(edge.position, upheld)
                for edge in coil.edges
                if edge.kind == "level" and not edge.ramp and edge.size >= LARGE_CHANGE_C
            ]
    yield _at_most(
        f"Median warning delay in scans, sharp changes of level of {LARGE_CHANGE_C} °C or more, {label}",
        statistics.median(delays) if delays else None,
        WARNING_DELAY_SCANS,
        f"{len(delays)} changes, {delays.count(math.inf)} unwarned",
    )
    share = confirmed / given if given else None
    yield _at_least(
        f"Share of warnings confirmed, {label}", share, CONFIRMED_SHARE, f"{confirmed} of {given}"
    )


def line_speed(seed: int, coils: int) -> Iterator[Row]:
    """The same strips at constant speed, and with a 10:1 ramp and a five-minute stop. Their noise differs."""
    for name, options in PRESETS.items():
        steady = replace(options, speed_ratio=0, stop_seconds=0)
        varied = replace(options, speed_ratio=10, stop_seconds=300)
        sharp: list[float] = []
        gradual: list[float] = []
        unpaired = 0
        runs = (coils_for(f"speed {name}", run, seed, coils) for run in (steady, varied))
        for first, second in zip(*runs, strict=True):
            found, again = _steps_from_head(first), _steps_from_head(second)
            pairs = [pair for pair in assess(again, found).pairs if pair.distance <= SAME_EDGE_SCANS]
            unpaired += len(found) + len(again) - 2 * len(pairs)
            for pair in pairs:
                true = min(first.edges, key=lambda edge: abs(edge.distance / STEP_M - pair.found))
                (gradual if true.ramp else sharp).append(pair.distance)
        what = f"10:1 speed ramp and five-minute stop, {name}"
        yield _at_most(
            f"{what}: edges found at one speed only", unpaired, 0, f"{len(sharp + gradual)} at both"
        )
        yield _at_most(
            f"{what}: largest shift of a sharp edge, in steps",
            max(sharp, default=None),
            SHIFT_STEPS,
            f"{len(sharp)} edges; a step is {STEP_M} m",
        )
        yield _at_most(
            f"{what}: median shift of a gradual edge, in steps",
            statistics.median(gradual) if gradual else None,
            SHIFT_STEPS,
            f"{len(gradual)} edges; the largest shift is {max(gradual, default=0):.0f}",
        )


def coils_for(purpose: str, options: SimOptions, seed: int, count: int) -> Iterator[SimulatedCoil]:
    """Coils that no other purpose sees."""
    first = zlib.crc32(purpose.encode()) * 1_000_000
    return (simulate_coil(replace(options, seed=seed), first + number) for number in range(count))


def confirmed_warnings(events: Iterable[Any]) -> list[Any]:
    """The warnings that an edge followed. An edge or a withdrawal settles the nearest open warning."""
    waiting, confirmed = [], []
    for event in events:
        if event.event == "warning":
            waiting.append(event)
        elif event.event in ("edge", "warning_withdrawn") and waiting:
            nearest = min(waiting, key=lambda warning: abs(warning.position - event.position))
            if event.event == "warning_withdrawn":
                waiting.remove(nearest)
            elif abs(nearest.position - event.position) <= 2 * SAME_EDGE_SCANS:
                waiting.remove(nearest)
                confirmed.append(nearest)
    return confirmed


def warning_delay(position: int, warnings: Iterable[Any]) -> float:
    """Scans from a change to its warning. One raised before the change was luck, and does not count."""
    times = [w.detected_at for w in warnings if abs(w.position - position) <= SAME_EDGE_SCANS]
    return float(min((time - position for time in times if time >= position), default=math.inf))


def _steps_from_head(coil: SimulatedCoil) -> list[float]:
    found = segment(coil.image, distance=coil.metres, step=STEP_M)
    return [float(position + coil.metres[0] / STEP_M) for position in found]


def _score_rows(name: str, result: Score, least: float, coils: int) -> Iterator[Row]:
    yield _versus(f"SSR, {name}: against the true edges", result.ours, result.true, least, f"{coils} coils")
    for peer, (theirs, settings) in result.peers.items():
        note = "ideal crop; " + ", ".join(f"{key}={value}" for key, value in settings.items())
        yield _versus(f"SSR, {name}: against {peer}, tuned", result.ours, theirs, 1, note)


def _versus(what: str, ours: float, theirs: float, least: float, note: str) -> Row:
    ratio = ours / theirs if theirs else None
    return Row(what, ours, theirs, ratio, f"≥ {least}×", ours > 0 and ours >= least * theirs, note)


def _at_least(what: str, ours: float | None, least: float, note: str) -> Row:
    return Row(what, ours, target=f"≥ {least}", met=ours is not None and ours >= least, note=note)


def _at_most(what: str, ours: float | None, most: float, note: str) -> Row:
    return Row(what, ours, target=f"≤ {most}", met=ours is not None and ours <= most, note=note)
