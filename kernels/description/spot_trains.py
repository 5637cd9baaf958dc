"""Finds trains of spots: marks of one sign, at one place across the strip, equally far apart."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coilscan.kernels.description.chains import LEAST_REPEATS, TOLERANCE_SHARE, best_chain


class Repeat(NamedTuple):
    """A repeating mark. Its lengths are in the unit of the places that it was found from."""

    kind: Any
    period: float
    amplitude: float
    across: tuple[float, float]
    start: float
    stop: float
    repeats: int


def find_trains(
    places: NDArray[Any], depths: NDArray[Any], across: NDArray[Any], pace: float
) -> list[Repeat]:
    """`across` is (spots, 2), and `pace` the length of a scan."""
    trains = []
    middles = across.mean(1)
    for sign in -1, 1:
        free = depths * sign > 0
        untried = free.copy()
        while untried.sum() >= LEAST_REPEATS:
            # The band across the strip that most spots touch.
            lines = np.unique(middles[untried].round(2))[:, None]
            touching = (across[:, 0] - 0.01 <= lines) & (lines <= across[:, 1] + 0.01)
            band = touching[(touching & untried).sum(1).argmax()]
            members = np.flatnonzero(band & free)
            members = members[places[members].argsort(kind="stable")]
            found = best_chain(places[members], pace)
            if found is None:
                untried &= ~band
                continue
            period, chain = found[0], members[found[1]]
            free[chain] = untried[chain] = False
            first, last = np.median(across[chain], 0).tolist()
            depth = float(np.median(abs(depths[chain])))
            extent = float(places[chain[0]]), float(places[chain[-1]])
            trains.append(Repeat("spots", period, depth, (first, last), *extent, len(chain)))
    return merge_repeats(trains)


def merge_repeats(repeats: list[Repeat]) -> list[Repeat]:
    """One roll can print several marks a turn, and a train can break off and go on. Each is one finding."""
    merged: list[Repeat] = []
    for new in sorted(repeats, key=lambda each: (each.kind, -each.repeats)):
        for index, old in enumerate(merged):
            turns = new.period / old.period
            same = abs(turns - 1) < 2 * TOLERANCE_SHARE
            overlap = new.across[0] <= old.across[1] and old.across[0] <= new.across[1]
            sparse_part = (
                new.kind == "spots" and overlap and abs(turns - round(turns)) < TOLERANCE_SHARE * turns
            )
            if same or (sparse_part and old.kind == "spots"):
                start, stop = min(old.start, new.start), max(old.stop, new.stop)
                most = round((stop - start) / old.period) + 1
                merged[index] = old._replace(
                    start=start, stop=stop, repeats=min(old.repeats + new.repeats, most)
                )
                if new.kind == old.kind and same:
                    wider = min(old.across[0], new.across[0]), max(old.across[1], new.across[1])
                    merged[index] = merged[index]._replace(
                        across=wider, amplitude=max(old.amplitude, new.amplitude)
                    )
                elif same and new.amplitude > old.amplitude:  # a limit must see the deeper one
                    merged[index] = new
                break
        else:
            merged.append(new)
    return merged
