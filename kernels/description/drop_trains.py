"""Finds trains among what the cleaner took for water drops.

One short cold mark cannot be told from a drop, but water does not come back to one place at each turn of a
roll. A wet strip has thousands of drops, so all zones are first screened at once for a spacing that is far
too common. Only a zone that has one is searched as spots are.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coilscan.kernels.cleaning.notes import ZONES
from coilscan.kernels.description.chains import (
    LEAST_REPEATS,
    NEIGHBOURS,
    TOLERANCE_SCANS,
    TOLERANCE_SHARE,
    best_chain,
)
from coilscan.kernels.description.spot_trains import Repeat, merge_repeats

LEAST_SURPRISE = 8.0
"""Drops at random crowd one spacing so much with a chance of under e to the minus this."""
TRAINS_A_ZONE = 3
AROUND_BINS = 12
"""How common a spacing should be is learnt from so many bins on each side of it."""

Table = NDArray[Any]


def find_drop_trains(places: Table, zone_bits: Table, depths: Table, pace: float) -> list[Repeat]:
    """Each scan has a place, a bit for each zone with a drop, and a depth. `pace` is the length of a scan."""
    begun = zone_bits.copy()
    begun[1:] &= ~begun[:-1]
    scans = np.flatnonzero(begun != 0)  # numpy finds true values far sooner than other numbers
    if len(scans) < LEAST_REPEATS:
        return []
    places, starts = np.maximum.accumulate(places)[scans], _by_zone(begun[scans])
    if starts.sum(1).max() < LEAST_REPEATS:
        return []
    # A mark's first scan may catch only a part of it.
    covered = _by_zone(np.bitwise_or.reduceat(zone_bits, scans))
    depths = np.maximum.reduceat(depths, scans)
    surprises, searches, trains = _surprises(starts, places / pace), np.zeros(ZONES), []
    while surprises[zone := int(surprises.argmax())] > LEAST_SURPRISE:
        members = np.flatnonzero(starts[zone])
        if (found := best_chain(places[members], pace)) is None:
            surprises[zone] = 0
            continue
        period, chain = found[0], members[found[1]]
        clear = np.flatnonzero(covered[:, chain].mean(1) < 0.5)
        first = int(clear[clear < zone].max(initial=-1)) + 1
        stop = int(clear[clear > zone].min(initial=ZONES))
        own = slice(max(first - 1, 0), stop + 1)
        # A scan has one depth, which may be that of a real drop beside the mark.
        dry = chain[covered[:, chain].sum(0) == covered[own, chain].sum(0)]
        depth = float(np.median(depths[dry if len(dry) else chain]))
        extent = float(places[chain[0]]), float(places[chain[-1]])
        trains.append(Repeat("spots", period, depth, (first / ZONES, stop / ZONES), *extent, len(chain)))
        # The same zones may hold another train. This one's flanks must not be found as that.
        nearest = np.interp(places, places[chain], np.arange(len(chain))).round().astype(np.intp)
        starts[own, abs(places - places[chain][nearest]) <= TOLERANCE_SCANS * pace] = False
        searches[own] += 1
        surprises[own] = _surprises(starts[own], places / pace) * (searches[own] < TRAINS_A_ZONE)
    return merge_repeats(trains)


def _by_zone(zone_bits: Table) -> Table:
    """(zones, scans) of whether each bit is set."""
    return np.asarray(zone_bits & (1 << np.arange(ZONES, dtype=np.uint32))[:, None] != 0)


def _surprises(starts: Table, places: Table) -> Table:
    """Minus the log of Poisson's chance of each zone's most crowded spacing. `places` count scans."""
    zones, drops = np.nonzero(starts)
    later = np.arange(len(drops)) + np.arange(1, NEIGHBOURS + 1)[:, None]
    step, first = np.nonzero(np.append(zones, -1).take(later, mode="clip") == zones)
    spacings = places[drops[later[step, first]]] - places[drops[first]]
    # A bin is as wide as the tolerance at its spacing, so a train's spacings fall into two neighbours.
    bins = (np.log1p(spacings * (TOLERANCE_SHARE / TOLERANCE_SCANS)) / TOLERANCE_SHARE).astype(np.intp)
    size = int(bins.max(initial=0)) + 2 * AROUND_BINS + 4
    counts = np.bincount(zones[first] * size + bins + AROUND_BINS + 2, minlength=len(starts) * size)
    totals = counts.cumsum()
    at = np.flatnonzero(counts[:-1] + counts[1:] >= LEAST_REPEATS - 1)
    crowd = counts[at] + counts[at + 1]
    sides = totals[at - 1] - totals[at - 1 - AROUND_BINS], totals[at + 1 + AROUND_BINS] - totals[at + 1]
    expected = np.minimum((np.maximum(*sides) + 0.5) * (2 / AROUND_BINS), crowd)
    surprises = np.zeros(len(starts))
    np.maximum.at(surprises, at // size, crowd * np.log(crowd / expected) - crowd + expected)
    return surprises
