"""Describes a coil as it passes: its segments, alarms, excursions, unseen stretches and verdict.

A compiled step measures the scans. It stops wherever an event is due, and this module makes that event.
"""

import collections
import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from coilscan.kernels.description import compiled_step, unseen_steel
from coilscan.kernels.description import scan_columns as column
from coilscan.kernels.description.alarm_holdoff import given_late, warmest_floor
from coilscan.kernels.description.alarms import ALWAYS_ON, Alarms
from coilscan.kernels.description.compiled_step import describe_step
from coilscan.kernels.description.events import (
    Excursion,
    LimitState,
    Periodic,
    Present,
    Segment,
    Summary,
    Unseen,
)
from coilscan.kernels.description.lengthwise import LOG_SCANS, Lengthwise
from coilscan.kernels.description.limits import DEFAULT_BAND_CELSIUS, Limit
from coilscan.kernels.description.rolls import Roll
from coilscan.kernels.description.scan_figures import Table, pixel_geometry
from coilscan.kernels.description.segments import Segments
from coilscan.kernels.description.statistics import finite
from coilscan.kernels.description.stretches import Stretch, take_ended
from coilscan.kernels.description.track import Place, Ruler
from coilscan.kernels.description.verdict import Allowances, Judge
from coilscan.kernels.events import Spot
from coilscan.kernels.jit.compile import frozen

PERIODIC_CHECK_SCANS = 2048
"""How often a limit on repeating marks is judged. It divides the size of the log."""
STANDING_METRES = 0.05
"""A standstill that was not seen hides no steel, unless the strip has moved further than this."""
THIN_SPOT_SHARE, THIN_SPOT_GAIN = 0.07, 1.5
"""A spot this thin may be thinner than a zone. If a pixel is so much hotter, that is its depth."""
_NEVER = 2**62
_PRESENT_FIGURES = "mean", "minimum", "maximum", "wedge", "crown", "width", "centre"


class Describer:
    """`horizon` is the most scans by which an edge or a spot can lie behind the newest row.

    `clip` is the scanner's range in samples. `unit_mm` is the length on the strip of one unit of `places`, or
    of a pixel if there are none. `strip` gets the readings that enter the figures, of the first `kept` scans.
    With `verdict_only` there are no repeating marks and no profile along. `ring` is that of an earlier
    describer, to be used again if it fits.
    """

    def __init__(
        self,
        width: int,
        limits: Mapping[str, Limit] | None = None,
        *,
        horizon: int,
        scale: float = 1.0,
        offset: float = 0.0,
        clip: tuple[float, float] | None = None,
        places: ArrayLike | None = None,
        unit_mm: float | None = None,
        band: float = DEFAULT_BAND_CELSIUS,
        allowances: Allowances | None = None,
        rolls: Mapping[str, Roll] | None = None,
        kept: int = 0,
        verdict_only: bool = False,
        ring: Table | None = None,
    ) -> None:
        self.count = 0
        books = np.zeros(1, compiled_step.BOOK)
        self._book = book = books[0]
        self._sight, self._track = book["sight"], book["track"]
        book["width"], book["scale"], book["offset"], book["band"], book["span"] = (
            width,
            scale,
            offset,
            band,
            1,
        )
        self._sight["cause"], self._sight["warmest"] = unseen_steel.SEEN, -math.inf
        bottom, top = sorted(end * scale + offset for end in clip or (-math.inf, math.inf))
        # The readings are rounded to float32 on their way to °C.
        rounding = 1e-6 * max((abs(end) for end in (bottom, top, offset) if math.isfinite(end)), default=0.0)
        self._sight["bottom"], self._sight["top"] = bottom + rounding, top - rounding

        self._ruler = ruler = Ruler(books["track"])
        self._alarms = alarms = Alarms(limits or {}, ruler, self._sight)
        self._spot_limits, self._periodic_limits = alarms.watching("spot"), alarms.watching("periodic")
        self._segments = segments = Segments(book, ruler, width, horizon, alarms.of_strip > 0, kept, ring)
        self.strip, self.ring = segments.strip[:, :width], segments.ring
        self._lengthwise = Lengthwise(ruler, rolls or {}, verdict_only)
        self._judge = Judge(ruler, allowances or Allowances())
        book["log_due"] = self._log_step = PERIODIC_CHECK_SCANS if self._periodic_limits else LOG_SCANS
        self._state = (
            books,
            segments.ring,
            segments.scans,
            segments.tallies,
            pixel_geometry(width, places, unit_mm or 1.0),
            segments.columns,
            alarms.watches,
            alarms.excursions,
            self._lengthwise.log,
            segments.strip,
        )
        self._unit: Literal["mm", "places", "pixels"]
        self._unit = "mm" if unit_mm else "pixels" if places is None else "places"
        self._row_shapes = (width,), segments.ring.shape[1:]
        self._no_rows = frozen(np.empty((0, width), np.float32)), frozen(np.empty((0, column.COLUMNS)))
        self._opening, self._warmest_floor = True, warmest_floor(limits or {})
        self._held: list[Any] = []
        self._lost: collections.deque[range] = collections.deque()
        self._worst_marks: dict[int, tuple[float, Periodic]] = {}
        self._first = 0

    def describe(self, rows: Table, facts: NDArray[np.float64], cuts: list[Any] | None = None) -> list[Any]:
        """Take cleaned rows, C-contiguous and perhaps padded, with their facts and the detector's events.

        Each of those events takes effect after the last row whose NOW is not past its `detected_at`. It is
        replaced in `cuts` by a copy that has its metres.
        """
        if rows.shape[1:] not in self._row_shapes or facts.shape != (len(rows), column.COLUMNS):
            raise ValueError(f"rows {rows.shape} and facts {facts.shape} do not fit this coil")
        rows, facts = frozen(rows), frozen(self._with_losses(facts) if self._lost else facts)
        events: list[Any] = []
        if cuts:
            for index, cut in enumerate(cuts):
                due = int(facts[:, column.NOW].searchsorted(cut.detected_at, "right"))
                if due:
                    self._take(rows[:due], facts[:due], events)
                    rows, facts = rows[due:], facts[due:]
                cuts[index] = self._apply(cut, events)
        self._take(rows, facts, events)
        return events

    def expect_distance(self) -> None:
        """Says that the plant gives a speed.

        A missing distance then raises an alarm from the first scan on.
        """
        self._book["expects_distance"] = 1

    def distrust_distance(self, message: str, now: int) -> list[Any]:
        """Says that the distance has proved wrong. Returns the alarm."""
        return self._alarms.distrust_distance(message, now)

    def begin_at(self, position: int) -> None:
        """The coil is taken up here. The scans before are passed over, and metres count from distance 0."""
        self._first, self._ruler.head, self._ruler.zero = position, Place(position, math.nan), 0.0

    def lose(self, start: int, stop: int) -> None:
        """Marks coming rows as lost: those of them that hold no readings never arrived."""
        self._lost.append(range(start, stop))

    def skip(self, count: int, now: int) -> list[Any]:
        """Pass over lost scans that come as no rows."""
        if self.count + count <= self._first or not count:
            self.count += count
            return []
        self._book["span"] = count
        events = self._take_blank(unseen_steel.LOST_CONDITION, math.nan, now)
        self._book["span"] = 1
        return events

    def present(self) -> Present:
        scan, place = self._segments.scans[self._book["newest"]], self._ruler.newest
        cause = min(int(scan["cause"]), unseen_steel.EMPTY) if place.position >= 0 else unseen_steel.EMPTY
        describe_step(self._state, *self._no_rows, self.count, compiled_step.SUM_WAITING)
        limits, shares = self._alarms.states(), self._segments.standing()
        if cause > unseen_steel.FROZEN and self._looks_like_floor(scan):
            cause, shares = unseen_steel.EMPTY, {}
            limits = tuple(
                LimitState(each.name, each.figure, each.low, each.high, None, False, False) for each in limits
            )
        view: Any = (*unseen_steel.CAUSES, "standing" if scan["standing"] else "strip", "empty")[cause]
        metres = (
            self._ruler.metres(unseen_steel.tail_so_far(self._sight, place)) if place.position >= 0 else None
        )
        return Present(
            max(place.position, 0),
            metres,
            metres is not None and bool(self._track["known_position"] != place.position),
            view,
            **{name: finite(scan[name]) for name in (_PRESENT_FIGURES if cause == unseen_steel.SEEN else ())},
            width_unit=self._unit,
            limits=limits,
            head=self._ruler.head.position,
            **shares,
        )

    def close(self, now: int, cut_short: str | None = None) -> list[Any]:
        """The coil's last events, and its summary. `cut_short` says why its head or tail was not seen."""
        ruler, track, newest = self._ruler, self._track, self._ruler.newest
        known = track["known_position"] == newest.position
        distance = (
            newest.distance + track["last_pace"] * (self.count - newest.position) if known else math.nan
        )
        count, events = self.count, self._take_blank(unseen_steel.END_CONDITION, distance, now)
        self.count = count
        unseen_steel.end_at_tail(self._sight, ruler.newest)
        tail = unseen_steel.tail_so_far(self._sight, ruler.newest)
        if not known:
            stretches = self._sight["stretches"]
            stretches["estimated"] |= stretches["stop"] == count
        events += self._end_opening(now) + self._ended_stretches(math.inf, now)
        if count:
            events.append(self._end_segment(Place(count, ruler.newest.distance), now))
        logged = int(self._book["logged"])
        marks = self._lengthwise.findings(logged, now)
        events += marks + self._judge_marks(marks, now) + self._alarms.clear(tail, now, "coil_end")

        figures = self._segments.coil_figures()
        metres = ruler.between(ruler.head, tail) if figures else None
        if self._alarms.of_strip or self._periodic_limits:
            figures |= self._decide(tail, cut_short, figures.get("seen"))
        summary = Summary(
            now,
            count,
            self._segments.count,
            self._alarms.raised,
            metres,
            estimated_metres=None if metres is None else min(ruler.guessed_metres(), metres),
            profile_along=self._lengthwise.profile(logged, tail),
            head=ruler.head.position,
            tail=min(tail.position, count),
            **figures,
        )
        return [*events, summary]

    def _looks_like_floor(self, scan: Any) -> bool:
        """Whether the view has no borders, and is so cold that its alarms would wait for the head."""
        warmest, bottom = self._sight["warmest"], self._sight["bottom"]
        cold = warmest < bottom + unseen_steel.ABOVE_EMPTY_CELSIUS and scan["cause"] == unseen_steel.CLIPPED
        cold |= self._opening and warmest < self._warmest_floor and not scan["at_top"]
        return bool(cold and scan["right"] - scan["left"] == self._book["width"])

    def _with_losses(self, facts: Table) -> Table:
        facts = facts.copy()
        for lost in self._lost:
            conditions = facts[
                max(lost.start - self.count, 0) : max(lost.stop - self.count, 0), column.CONDITION
            ]
            conditions[conditions == column.MISSING] = unseen_steel.LOST_CONDITION
        while self._lost and self._lost[0].stop <= self.count + len(facts):
            self._lost.popleft()
        return facts

    def _take_blank(self, condition: int, distance: float, now: int) -> list[Any]:
        facts = np.zeros((1, column.COLUMNS))
        facts[0, [column.CONDITION, column.DISTANCE, column.NOW]] = condition, distance, now
        events: list[Any] = []
        count = self.count + int(self._book["span"])
        self._take(frozen(np.zeros((1, *self._row_shapes[0]), np.float32)), frozen(facts), events)
        self.count = count
        return events

    def _take(self, rows: Table, facts: Table, events: list[Any]) -> None:
        if self.count < self._first:
            passed = min(self._first - self.count, len(rows))
            rows, facts, self.count = rows[passed:], facts[passed:], self.count + passed
        if self._opening and (within := max(self._first + column.HEAD_WAIT_SCANS - self.count, 0)) < len(
            rows
        ):
            if within:
                self._take(rows[:within], facts[:within], events)
            rows, facts = rows[within:], facts[within:]
            events += self._end_opening(int(facts[0, column.NOW]))
        while (row := describe_step(self._state, rows, facts, self.count, compiled_step.NO_CUT)) < len(rows):
            self.count += row + int(self._book["span"])
            events += self._read_news(int(self._book["news"]), int(facts[row, column.NOW]))
            rows, facts = rows[row + 1 :], facts[row + 1 :]
        self.count += row

    def _read_news(self, news: int, now: int) -> list[Any]:
        events: list[Any] = []
        if news & compiled_step.SPEED_BACK:
            self._ruler.end_pause()
        if news & compiled_step.FIRST_STRIP or (
            news & compiled_step.AFTER_FLOOR and (self._held or not self._segments.count)
        ):
            return self._forget_floor(now)
        if news & compiled_step.ALARM_CHANGED:
            events += self._alarms.changes(self._ruler.newest, now)
        if news & compiled_step.STRETCH_ENDED:
            events += self._ended_stretches(self.count, now)
        if news & compiled_step.LOG_DUE:
            book = self._book
            if self._periodic_limits:
                events += self._judge_marks(self._lengthwise.findings(int(book["logged"]), now), now)
            if book["logged"] == LOG_SCANS:
                self._lengthwise.empty_log()
                book["logged"] = 0
            book["log_due"] = book["logged"] + self._log_step
        return self._unless_floor(events)

    def _apply(self, cut: Any, events: list[Any]) -> Any:
        """Let one of the detector's events take effect, and return it with its metres."""
        kind, place = cut.event, self._segments.place(cut.position)
        metres = self._ruler.metres(place)
        if kind == "spot":
            stop = self._segments.place(cut.stop)
            if cut.depth > 0 and cut.across[1] - cut.across[0] < THIN_SPOT_SHARE:
                rise = self._segments.hottest_rise(cut.start, cut.stop, cut.across)
                cut = replace(cut, depth=rise) if rise > THIN_SPOT_GAIN * cut.depth else cut
            self._lengthwise.add_spot(cut, place, stop)
            if self._spot_limits:
                events += self._unless_floor(self._judge_spot(cut, place, stop))
            return (
                cut
                if metres is None
                else replace(cut, start_metres=metres, stop_metres=self._ruler.metres(stop))
            )
        if kind == "edge":
            events.append(self._end_segment(place, cut.detected_at))
        elif kind in ("line_stop", "line_start"):
            self._book["moves_from"] = _NEVER if kind == "line_stop" else cut.position
        return cut if metres is None else replace(cut, metres=metres)

    def _forget_floor(self, now: int) -> list[Any]:
        """Forgets all that was measured so far. The head has arrived, so it was only floor."""
        arrival = self._ruler.newest
        self._ruler.head = unseen_steel.start_at_head(self._sight, arrival)
        self._ruler.zero, self._track["guessed_metres"] = None, 0.0
        unsaid = {event.name for event in self._held if event.event == "alarm"}
        self._alarms.raised -= sum(event.event == "alarm" for event in self._held)
        self._opening, self._held = False, []
        take_ended(self._alarms.excursions, math.inf)
        self._book["logged"], self._book["log_due"] = 0, self._log_step
        for part in self._segments, self._lengthwise, self._judge:
            part.forget()
        self._worst_marks.clear()
        return [event for event in self._alarms.clear(arrival, now, "no_strip") if event.name not in unsaid]

    def _unless_floor(self, events: list[Any]) -> list[Any]:
        """The events that are due. Those about the steel wait while the view is as cold as floor."""
        if not self._opening:
            return events
        urgent = [event for event in events if getattr(event, "figure", None) in ALWAYS_ON]
        others = [event for event in events if getattr(event, "figure", None) not in ALWAYS_ON]
        if not others or self._sight["warmest"] < self._warmest_floor:
            self._held += others
            return urgent
        return self._end_opening(others[0].detected_at) + events

    def _end_opening(self, now: int) -> list[Any]:
        held, self._held, self._opening = self._held, [], False
        return given_late(held, now)

    def _ended_stretches(self, count: float, now: int) -> list[Any]:
        events: list[Any] = []
        for index, stretch in take_ended(self._alarms.excursions, count):
            bound = self._alarms.watches[index // 2]["high" if index % 2 else "low"]
            events.append(self._excursion(index // 2, float(bound), stretch, now))
        for index, stretch in take_ended(self._sight["stretches"], count):
            if stretch.scans or stretch.metres > STANDING_METRES:
                self._judge.add_unseen(unseen_steel.CAUSES[index], stretch)
                events.append(
                    Unseen(unseen_steel.CAUSES[index], detected_at=now, **stretch.extent(self._ruler))
                )
        return events

    def _excursion(self, index: int, bound: float, stretch: Stretch, now: int) -> Excursion:
        name, figure, limit = self._alarms.named[index]
        self._judge.add_excursion(name, limit, bound, stretch)
        return Excursion(
            name,
            figure,
            detected_at=now,
            worst=min(max(stretch.worst, -3e38), 3e38),  # a sum of wild readings can overflow
            limit=bound,
            advisory=limit.advisory,
            clipped=stretch.clipped,
            **stretch.extent(self._ruler),
        )

    def _judge_spot(self, spot: Spot, start: Place, stop: Place) -> list[Any]:
        excursions = []
        for index in self._spot_limits:
            if (bound := self._alarms.judge_finding(index, start, spot.depth)) is not None:
                scans, metres = self._segments.mark_outside(spot.start, spot.stop)
                stretch = Stretch(start, stop, scans, metres, spot.depth, bool(self._track["guessing"]))
                excursions.append(self._excursion(index, bound, stretch, spot.detected_at))
        return self._alarms.changes(start, spot.detected_at) + excursions if excursions else []

    def _judge_marks(self, marks: list[Periodic], now: int) -> list[Any]:
        for index in self._periodic_limits if marks else ():
            mark = marks[0]
            if (
                bound := self._alarms.judge_finding(index, self._place_of(mark)[0], mark.amplitude)
            ) is not None:
                self._worst_marks[index] = bound, mark
        events = self._alarms.changes(self._ruler.newest, now)
        return [
            replace(event, message=f"{_in_words(marks[0])}; {event.value:.1f} °C, limit {event.limit:g}")
            for event in events
        ]

    def _place_of(self, mark: Periodic) -> tuple[Place, Place]:
        return self._ruler.place(mark.start, mark.start_metres), self._ruler.place(
            mark.stop, mark.stop_metres
        )

    def _end_segment(self, stop: Place, now: int) -> Segment:
        describe_step(self._state, *self._no_rows, self.count, stop.position)
        return self._segments.end(stop, unseen_steel.tail_so_far(self._sight, stop), now)

    def _decide(self, tail: Place, cut_short: str | None, seen: float | None) -> dict[str, Any]:
        for index, (bound, mark) in self._worst_marks.items():
            name, _, limit = self._alarms.named[index]
            stretch = Stretch(*self._place_of(mark), mark.stop - mark.start, math.nan, mark.amplitude)
            self._judge.add_excursion(name, limit, bound, stretch, f"with {_in_words(mark)}, ")
        if cut_short or self._first:
            return self._judge.decide(tail, f"the coil is incomplete: {cut_short or 'its start is missing'}")
        return self._judge.decide(tail, None if seen else "no steel was measured")


def _in_words(mark: Periodic) -> str:
    period = f"{mark.period:.1f} scans" if mark.period_metres is None else f"{mark.period_metres:.2f} m"
    return f"a mark every {period}" + (f" (roll {mark.roll})" if mark.roll else "")
