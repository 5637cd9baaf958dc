"""The streaming segmenter: one coil's scans in, its events out.

A batch is cut into blocks that stay in the cache, and each block goes through compiled steps in turn: clean,
take out spots, detect, describe. Every step carries its state over and decides scan by scan, so the events,
their values and their order never depend on where a batch ends. Memory is that of a few rings, fixed at the
start.
"""

import dataclasses
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coilscan.kernels.cleaning.cleaner import missing_scans
from coilscan.kernels.cleaning.repeats import FrozenWatch
from coilscan.kernels.counter_jumps import CounterJumps
from coilscan.kernels.description.alarm_holdoff import warmest_floor
from coilscan.kernels.description.binning import Binner
from coilscan.kernels.description.describer import Describer
from coilscan.kernels.description.events import Present
from coilscan.kernels.description.limits import Limit
from coilscan.kernels.description.rolls import Roll
from coilscan.kernels.description.scan_columns import NOW
from coilscan.kernels.description.unplaced_scans import UnplacedScans
from coilscan.kernels.description.verdict import Allowances
from coilscan.kernels.detectors.search import horizon
from coilscan.kernels.events import Edge, Event
from coilscan.kernels.finder import Finder
from coilscan.kernels.jit.compile import frozen
from coilscan.kernels.jit.records import Table
from coilscan.kernels.samples import Scanner, distances, real_array
from coilscan.kernels.settings import Settings, is_whole
from coilscan.kernels.trace import NO_TRACE

SKIP_LIMIT_SCANS = 2**53
_FEW_SCANS = 4  # a live batch has fewer, and the views of its rows are made only once
_FIGURES_OF_FINDINGS = "spot", "periodic", "ssr"


class Segmenter:
    """Segments one coil as it passes. Keywords beyond those named here are the fields of `Settings`.

    °C = sample × `scale` + `offset`. NaN, the infinities and `no_reading` are no reading; `clip` is the
    lowest and highest sample that the scanner can give, and `places` each pixel's place across the strip.

    Use `push` and `finish` for the edges alone, or `feed` and `close` for every event. With `verdict_only`
    they give no edges, spots, repeating marks, profile along or trace, unless a limit needs a search.
    """

    trace: Table
    """A row for each scan of the last `feed`, `skip` or `close`, until the next: the position that the row's
    projection belongs to, the projection, the threshold, the left and right borders, and the watermark."""
    count: int
    """The scans taken so far, lost ones too. With `step` it counts steps, as all positions do."""

    def __init__(
        self,
        width: int,
        *,
        scale: float = 1.0,
        offset: float = 0.0,
        no_reading: float | None = None,
        clip: tuple[float, float] | None = None,
        places: ArrayLike | None = None,
        limits: Mapping[str, Limit] | None = None,
        rolls: Mapping[str, Roll] | None = None,
        verdict_only: bool = False,
        **settings: Any,
    ) -> None:
        chosen = self.settings = Settings(**settings)
        scanner = Scanner(width, scale, offset, no_reading, clip, places)
        scanner.check(chosen)
        self.width, self.count, self.trace, self._closed = scanner.width, 0, NO_TRACE, False
        self._binner = None if chosen.step is None else Binner(scanner.width, chosen.step, no_reading)
        self.scanner = scanner = dataclasses.replace(scanner, no_reading=None) if self._binner else scanner
        self._gauged, self._expects_distance, self._no_reading = False, False, no_reading
        self._limits, self._rolls, self._jumps = limits, rolls, CounterJumps()
        figures = {limit.figure_for(name) for name, limit in (limits or {}).items()}
        self._searches = not verdict_only or not figures.isdisjoint(_FIGURES_OF_FINDINGS)
        self._finder = Finder(scanner, chosen)
        self._cleaner, self._frozen = (
            self._finder.cleaner,
            FrozenWatch(scanner.width) if self._binner else None,
        )
        self._describer: Describer | None = None
        # Whether a pushed scan needs nothing but cleaning and finding.
        self._alone = self._binner is None

    @property
    def watermark(self) -> int:
        """No edge before this position will be reported from now on."""
        return self.count if self._closed else self._finder.watermark

    @property
    def threshold(self) -> float | None:
        """The threshold in use, in °C. One that sets itself is None for the first few scans."""
        return self._finder.threshold

    @property
    def borders(self) -> tuple[float, float]:
        """The strip's span in the latest scan, in pixels as received. It is empty while there is no strip."""
        return self._cleaner.borders

    @property
    def present(self) -> Present | None:
        """The newest scan's figures and the coil's standing so far. None until `feed` is called."""
        return None if self._describer is None else self._describer.present()

    def push(self, scans: ArrayLike, distance: ArrayLike | None = None) -> list[Edge]:
        """Take one scan or a batch, with their metres from the head if known. Returns the edges now final."""
        if (
            distance is None
            and self._alone
            and (edges := self._finder.take_one(scans, self.count)) is not None
        ):
            self.count += 1
            return edges
        events = self._accept(scans, distance)
        return [event for event in events if isinstance(event, Edge)] if events else []

    def finish(self) -> list[Edge]:
        """End the coil, and return its remaining edges."""
        return [event for event in self._end() if isinstance(event, Edge)]

    def feed(self, scans: ArrayLike, distance: ArrayLike | None = None) -> list[Event]:
        """As `push`, but returns every event, in order of `detected_at`."""
        if self._describer is None:
            self._start_describing()
        return self._accept(scans, distance)

    def close(self, cut_short: str | None = None) -> list[Event]:
        """As `finish`, but returns every event. The last is the coil's summary.

        If the coil's head or tail was not seen, `cut_short` says why. Such a coil is never released.
        """
        if self._describer is None:
            self._start_describing()
        return self._end(cut_short)

    def skip(self, count: int, *, lost: bool = True) -> list[Event]:
        """Pass over lost scans, which keep their positions. Of a long gap, only the first have a trace.

        With `lost` false they are the start of a coil that is taken up later on purpose, and raise no alarm.
        """
        if not is_whole(count, 0, SKIP_LIMIT_SCANS):
            raise ValueError(f"count must be a whole number of scans, 0 or more, not {count!r}")
        self._check_open()
        if self._describer is None and not self.count:
            self._start_describing()
        if self._binner is not None:
            self._binner.skip(count)
        if self._describer is not None and (lost or self.count):
            # How many steps a gap covers is not known yet, so there is room for a faster line.
            rows = 2 * self._binner.rows_due + 1 if self._binner else int(count)
            self._describer.lose(self.count, self.count + rows)
        elif self._describer is not None:
            self._describer.begin_at(0 if self._binner else int(count))
        binned = self._binner is not None
        alarms = self._unplaced.lose(int(count), binned) if self._describer and lost else []
        if binned:
            self.trace = NO_TRACE
            return alarms
        # After so many, every step has let go of what came before.
        taken = min(int(count), horizon(self.settings))
        taken += (int(count) - taken) % (self.settings.region * self.settings.block)  # both count in wholes
        events = self._take(missing_scans(taken, self.width), None)
        self.count += int(count) - taken
        self._finder.announcer.skipped += int(count) - taken
        if self._describer is not None:
            events += self._describer.skip(int(count) - taken, self.count - 1)
        return events

    def keep_strip(self, scans: int) -> Table:
        """Call it before `feed`. Returns (scans, pixels) of NaN, which is complete after `close`.

        It gets each reading that enters the figures, in °C and with the operator side first.
        """
        return self._start_describing(scans).strip

    def prepare(self, memory: Table | None = None) -> Table:
        """Call it before `feed`, so that the first scan need not wait for the setting up.

        Returns its largest piece of memory. The next coil's segmenter can be prepared with that at any time,
        and be fed once this one is closed.
        """
        return self._start_describing(ring=memory).ring

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("this coil has ended: make a new Segmenter for the next")

    def _start_describing(self, kept: int = 0, ring: Table | None = None) -> Describer:
        if self.count:
            raise ValueError("feed and close describe a whole coil, and this one began with push: use finish")
        scanner, chosen, places = self.scanner, self.settings, self.scanner.places
        self._describer = Describer(
            self.width,
            self._limits,
            horizon=horizon(chosen),
            scale=scanner.scale,
            offset=scanner.offset + chosen.calibration,
            places=-places[::-1] if chosen.mirror and places is not None else places,
            clip=scanner.clip,
            unit_mm=chosen.pixel_mm if places is None else chosen.scanner_height_mm,
            band=chosen.uniform_band,
            allowances=Allowances(chosen.crop_head_metres, chosen.crop_tail_metres, chosen.unseen_tolerance),
            rolls=self._rolls,
            kept=kept,
            ring=ring,
            verdict_only=not self._searches,
        )
        as_given = dataclasses.replace(
            scanner, offset=scanner.offset + chosen.calibration, no_reading=self._no_reading
        )
        self._unplaced = UnplacedScans(as_given, warmest_floor(self._limits or {}))
        self._alone = False
        if self._searches:
            self._finder.start_describing()
        else:
            self._finder.stop_searching()
        self._rows, self._facts = frozen(self._cleaner.rows), frozen(self._cleaner.columns)
        self._few_rows = [(self._rows[:count], self._facts[:count]) for count in range(_FEW_SCANS)]
        return self._describer

    def _accept(self, scans: ArrayLike, distance: ArrayLike | None) -> list[Event]:
        batch = (
            scans if type(scans) is np.ndarray and scans.dtype.kind in "fu" else real_array(scans, "scans")
        )
        if len(shape := batch.shape) != 2 or shape[1] != self.width:
            if shape != (self.width,):
                raise ValueError(
                    f"scans must be one scan of {self.width} pixels or rows of them, not {shape}"
                )
            batch = batch[None]
        if self._closed:
            self._check_open()
        metres = None if distance is None else distances(distance, len(batch))
        if metres is not None and self._binner is None:  # the binner has its own rules, in steps
            metres = self._jumps.mend(metres, self.count)
        if metres is not None and not self._expects_distance and self._describer is not None:
            self._describer.expect_distance()
            self._expects_distance = True
        if self._describer is None or (proof := self._unplaced.take(batch, metres)) is None:
            return self._place(batch, metres)
        assert metres is not None
        events = self._place(batch[:proof], metres[:proof]) + self._distrust_distance()
        if proof < len(batch):
            trace = self.trace.copy()
            events += self._place(batch[proof:], metres[proof:])
            self.trace = np.concatenate([trace, self.trace])
        return events

    def _distrust_distance(self) -> list[Event]:
        assert self._describer is not None and self._unplaced.fault
        return self._describer.distrust_distance(self._unplaced.fault, max(self.count - 1, 0))

    def _place(self, batch: Table, metres: Table | None) -> list[Event]:
        if self._binner is None or self._frozen is None:
            return self._take(batch, metres)
        self._gauged = self._gauged or self._cleaner.gauge(batch, self._no_reading)
        return self._take_all(self._binner.push(self._frozen.blank(batch), metres))

    def _take_all(self, batches: Any) -> list[Event]:
        events, traces = [], [NO_TRACE]
        for rows, metres in batches:
            events += self._take(rows, self._binner.known(metres) if self._binner else metres)
            traces.append(self.trace.copy())
        self.trace = np.concatenate(traces)
        return events

    def _take(self, scans: Table, metres: Table | None, past_end: bool = False) -> list[Event]:
        block, total = self._finder.block, len(scans)
        self.count += 0 if past_end else total
        if total <= block:
            return self._take_block(scans, 0, total, metres, past_end)
        events = []
        trace = np.empty((total if self._describer and self._searches else 0, NO_TRACE.shape[1]))
        for first in range(0, total, block):
            events += self._take_block(scans, first, min(block, total - first), metres, past_end)
            trace[first : first + block] = self.trace
        self.trace = trace
        return events

    def _take_block(
        self, scans: Table, first: int, rows: int, metres: Table | None, past_end: bool
    ) -> list[Event]:
        cleaner, describer, finder = self._cleaner, self._describer, self._finder
        taken, last, skipped = cleaner.taken, self.count - 1, finder.announcer.skipped
        events = finder.take(scans, first, rows, metres, last)
        if describer is None:
            return events
        self.trace = finder.trace
        if skipped or past_end:
            cleaner.columns[:rows, NOW] = np.minimum(cleaner.columns[:rows, NOW] + skipped, last)
        # The first rows to leave the look-ahead, and those that push out the last, are no scans of the coil.
        if rows < _FEW_SCANS and taken >= cleaner.delay and not past_end:
            pixels, facts = self._few_rows[rows]
        else:
            stop = min(rows, self.count + cleaner.delay - taken - skipped) if past_end else rows
            given = slice(max(cleaner.delay - taken, 0), max(stop, 0))
            pixels, facts = self._rows[given], self._facts[given]
        described = describer.describe(pixels, facts, events)
        return sorted(events + described, key=attrgetter("detected_at")) if described else events

    def _end(self, cut_short: str | None = None) -> list[Event]:
        self._check_open()
        events = self._take_all(self._binner.finish() if self._binner else ())
        trace, last = self.trace, self.count - 1
        self._closed, self._alone = True, False
        events += self._take(missing_scans(self._cleaner.delay, self.width), None, True)
        self.trace, final = trace, self._finder.end(last)
        if self._describer is None:
            return events + final
        described = self._describer.describe(self._rows[:0], self._facts[:0], final)
        described += self._distrust_distance() if self._unplaced.close() else []
        *closing, summary = self._describer.close(max(last, 0), cut_short)
        return [*events, *final, *described, *closing, self._jumps.amend(self._unplaced.amend(summary))]
