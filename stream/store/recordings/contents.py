"""What a recording's messages say, and the account of them that its reader and its writer both keep."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from coilscan.stream.store.coil import Marks
from coilscan.stream.store.recordings.chunks import Block, Damage
from coilscan.stream.store.recordings.framing import Channel
from coilscan.stream.wire.messages import MAX_SCANS, Change, CoilEnd, CoilStart, Count, Event, Number

UNFINISHED = "the recording is unfinished"


class Opening(Struct, kw_only=True):
    format: int
    software: str
    start: CoilStart
    """As the source sent it."""


class Speed(Struct, kw_only=True):
    position: Count
    speed_m_s: float


class ScoredBy(Struct, kw_only=True):
    """The marks that the scorer used, where they are not those that the coil came with."""

    marks: Marks | None
    groups: dict[str, list[Any]] | None
    unscored: str | None

    @classmethod
    def of(cls, start: CoilStart) -> "ScoredBy":
        return cls(marks=start.marks, groups=start.groups, unscored=start.unscored)


class Summary(Struct, kw_only=True, frozen=True, rename={"label": "pass"}):
    """One line of a list of recordings. It is the last message of a finished file."""

    coil: str
    scanner: str
    label: str
    """The `pass` of its events."""
    product: str | None
    time_ns: Number
    """When the coil began, in nanoseconds since 1970."""
    width: int
    scans: Count
    """Lost ones included."""
    lost: Count
    """Scans that the file lacks, whether the line lost them or only the recorder did."""
    edges: int
    ssr: float | None
    alarms: int
    """How many were raised."""
    complete: bool
    """The coil ran to its end, and the file has all its scans."""
    reason: Annotated[str, Meta(max_length=1000)] | None
    """Why it is not complete."""
    finished: bool
    """False while it is being recorded, and if the recorder never got to close it."""
    provisional: bool
    """It was closed without the coil's end or its last events, and goes on if they come after all."""


class Runs:
    """A coil's events, by `pass` and `seq`. A coil that is processed again from other scans has several."""

    def __init__(self) -> None:
        self._runs: dict[str, dict[int, Event]] = {}
        self.label: str | None = None
        """The pass that counts: the latest."""

    def lacks(self, event: Event) -> bool:
        known = self._runs.get(event["pass"], {}).get(event["seq"])
        # The mean over recent coils is all that a restarted scorer cannot repeat.
        return known is None or known | {"recent_ssr": None} != event | {"recent_ssr": None}

    def add(self, event: Event) -> None:
        self.label, seq = event["pass"], event["seq"]
        run = self._runs.setdefault(event["pass"], {})
        # The pass takes another course from here, as when a coil that was given up goes on.
        while run and next(reversed(run)) >= seq:
            run.popitem()
        run[seq] = event

    def latest(self) -> list[Event]:
        return [] if self.label is None else list(self._runs[self.label].values())

    def last(self) -> Event:
        """The latest event, or an empty one."""
        return {} if self.label is None else next(reversed(self._runs[self.label].values()))

    def earlier(self) -> list[Event]:
        return [event for label, run in self._runs.items() if label != self.label for event in run.values()]


_SHAPES = {
    Channel.START: Opening,
    Channel.EVENTS: Event,
    Channel.CHANGES: Change,
    Channel.SPEED: Speed,
    Channel.MARKS: ScoredBy,
    Channel.END: CoilEnd,
    Channel.SUMMARY: Summary,
}
_DECODERS: dict[int, msgspec.json.Decoder[Any]] = {
    int(channel): msgspec.json.Decoder(shape) for channel, shape in _SHAPES.items()
}


def is_numbered(event: Event) -> bool:
    return (type(event.get("event")), type(event.get("pass")), type(event.get("seq"))) == (str, str, int)


def decode(channel: int, messages: list[bytes]) -> list[Any]:
    try:
        values = [_DECODERS[channel].decode(message) for message in messages]
        if channel == Channel.EVENTS and not all(map(is_numbered, values)):
            raise ValueError
    except (KeyError, ValueError, msgspec.DecodeError, RecursionError):
        raise Damage("a message is malformed") from None
    return values


class Contents:
    """All that a file holds so far, but for the scans themselves."""

    def __init__(self, opening: Opening) -> None:
        self.opening, self.start = opening, opening.start
        self.next = self.start.first
        self.recorded = 0
        self.runs = Runs()
        self.changes: list[Change] = []
        self.scored_by = ScoredBy.of(self.start)
        self.end: CoilEnd | None = None
        self.summary: Summary | None = None

    def add_scans(self, first: int, stop: int) -> None:
        self.next = stop
        self.recorded += stop - first

    def add(self, channel: int, content: Block | list[Any]) -> None:
        if isinstance(content, Block):
            if content.width != self.start.width or content.first < self.next or content.stop > MAX_SCANS:
                raise Damage("scans are out of place")
            self.add_scans(content.first, content.stop)
        elif channel == Channel.EVENTS:
            for event in content:
                self.runs.add(event)
        elif channel == Channel.CHANGES:
            self.changes += content
        elif channel == Channel.MARKS:
            self.scored_by = content[-1]
        elif channel == Channel.END:
            self.end = content[-1]
        elif channel == Channel.SUMMARY:
            self.summary = content[-1]

    @property
    def scans(self) -> int:
        return max([self.next, *(ending.scans for ending in (self.end, self.summary) if ending)])

    @property
    def cut_short(self) -> str | None:
        if self.end:
            return None if self.end.complete else self.end.reason or "the coil was cut short"
        return (self.summary and self.summary.reason) or UNFINISHED

    def summarise(
        self, *, finished: bool, provisional: bool = True, reason: str | None = None, seen: int = 0
    ) -> Summary:
        """For a coil without an end, `reason` says why, and `seen` how many scans the line got."""
        start, events = self.start, self.runs.latest()
        kinds = [event["event"] for event in events]
        ssr = next((event.get("ssr") for event in reversed(events) if event["event"] == "score"), None)
        scans = self.scans if self.end else max(self.scans, seen)
        lost = scans - start.first - self.recorded
        reason = self.cut_short if self.end else reason or self.cut_short
        reason = reason or (f"it lacks {lost:,} of its scans" if lost else None)
        return Summary(
            coil=start.coil,
            scanner=start.scanner,
            label=self.runs.label or start.label,
            product=start.product,
            time_ns=start.time_ns,
            width=start.width,
            scans=scans,
            lost=lost,
            edges=kinds.count("edge"),
            ssr=ssr if isinstance(ssr, int | float) else None,
            alarms=kinds.count("alarm"),
            complete=reason is None,
            reason=reason,
            finished=finished,
            provisional=provisional,
        )
