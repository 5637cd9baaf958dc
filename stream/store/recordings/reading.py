"""Opens recordings: whole, or as one line for a list.

A file is read up to its last good chunk. Scans go from the disk straight into the coil's arrays, and are
checked there; what fails its checksum is never handed out.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.errors import InputError
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.disk import reading
from coilscan.stream.store.recordings.chunks import CUT_OFF, Block, Damage
from coilscan.stream.store.recordings.contents import UNFINISHED, Contents, Summary
from coilscan.stream.store.recordings.survey import Survey, stored_summary
from coilscan.stream.wire.messages import Event

__all__ = ["Recording", "Summary", "read_recording", "read_summary"]

MAX_GAP_BYTES = 512 << 20
"""Lost scans take memory but no room in the file, so the file's size is no bound on them."""


@dataclasses.dataclass(frozen=True)
class Recording:
    coil: Coil
    events: list[Event]
    """As they ran, each once and in order."""
    superseded: list[Event]
    """Those of earlier passes, if the line gave the coil up and then processed it again."""
    summary: Summary
    damage: str | None
    """What is wrong with the file, if it is unfinished or damaged. It is among the coil's notes too."""
    software: str
    """The version of coilscan that began the file."""


def read_summary(path: str | Path) -> Summary:
    """Reads no scans, and so does not see damage among them."""
    with _opened(path) as file:
        return stored_summary(file) or Survey(file).contents.summarise(finished=False)


def read_recording(path: str | Path) -> Recording:
    with _opened(path) as file:
        survey = Survey(file)
        arrays = _Arrays(survey)
        survey.check_blocks(lambda block: arrays.read(file, block))
        contents, damage = survey.contents, _damage(survey)
        scans, cut_short = contents.scans, contents.cut_short
        if scans > len(arrays.times_ns):
            scans, cut_short = contents.next, "its last gap is too long to hold"
            damage = damage or cut_short
        if not contents.recorded:
            raise InputError("holds no scans" + (f"; {damage}" if damage else ""))
    start, events = contents.start, contents.runs.latest()
    gaps = arrays.blank_gaps(survey.blocks, scans, start.no_reading)
    used = events[0].get("settings") if events else None
    changes = [change for change in contents.changes if change.position <= scans]
    changes.sort(key=lambda change: change.position)
    coil = Coil(
        start.coil,
        arrays.samples[:scans],
        scale=start.scale,
        offset=start.offset,
        no_reading=start.no_reading,
        clip=start.clip,
        places=None if start.places is None else np.array(start.places),
        distance=None if arrays.distance is None else arrays.distance[:scans],
        times_ns=arrays.times_ns[:scans],
        gaps=gaps,
        product=start.product,
        settings=start.settings | (used if isinstance(used, dict) else {}),
        marks=contents.scored_by.marks,
        groups=contents.scored_by.groups,
        unscored=contents.scored_by.unscored,
        changes=tuple(change.position for change in changes),
        change_labels=tuple(change.label for change in changes),
        cut_short=cut_short,
        notes=(damage,) if damage else tuple(_notes(contents, events)),
    )
    summary = contents.summary or contents.summarise(finished=False)
    return Recording(coil, events, contents.runs.earlier(), summary, damage, contents.opening.software)


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[int]:
    with reading(path if isinstance(path, Path) else Path(path)):
        file = os.open(path, os.O_RDONLY)
        try:
            yield file
        finally:
            os.close(file)


def _damage(survey: Survey) -> str | None:
    if survey.fault is None:
        return None
    state = UNFINISHED if survey.fault == CUT_OFF else f"the recording is damaged ({survey.fault})"
    if survey.contents.end:
        return f"{state} after the coil's last scan"
    return f"{state}, and was read up to scan {survey.contents.next:,}"


def _notes(contents: Contents, events: list[Event]) -> Iterator[str]:
    if contents.cut_short:
        yield f"cut short: {contents.cut_short}"
    if contents.start.first:
        yield f"recorded from scan {contents.start.first:,} on"
    ended = bool(events) and events[-1]["event"] == "coil_end"
    missing = contents.scans - contents.start.first - contents.recorded
    lost = events[-1].get("lost") if ended else missing
    if isinstance(lost, int) and missing > lost:
        yield f"the recorder missed {missing - lost:,} of the scans that the line saw"
    elif missing:
        yield f"it lacks {missing:,} of its scans"
    if not ended or events[-1]["seq"] != len(events) - 1:
        yield "not all of its events were recorded"


class _Arrays:
    """Room for all the scans that a survey found, and for as many lost ones as may be held."""

    def __init__(self, survey: Survey) -> None:
        blocks, contents = survey.blocks, survey.contents
        dtype = np.result_type(np.uint8, *{block.dtype for block in blocks})
        max_lost = MAX_GAP_BYTES // (contents.start.width * dtype.itemsize + 24)
        rows = contents.scans
        if rows - contents.recorded > max_lost:
            rows = held = 0
            for block in blocks:
                held += block.stop - block.first
                if block.stop - held <= max_lost:
                    rows = block.stop
        self.samples = np.empty((rows, contents.start.width), dtype)
        self.times_ns = np.empty(rows, np.int64)
        self.distance = np.empty(rows) if any(block.has_distance for block in blocks) else None

    def read(self, file: int, block: Block) -> None:
        if block.stop > len(self.times_ns):
            block.check(file)
            raise Damage("a gap is too long to hold")
        rows = slice(block.first, block.stop)
        samples = self.samples[rows]
        stored = samples if block.dtype == samples.dtype else np.empty(samples.shape, block.dtype)
        arrays: list[NDArray[Any]] = [self.times_ns[rows], stored]
        if self.distance is not None:
            if block.has_distance:
                arrays.insert(1, self.distance[rows])
            else:
                self.distance[rows] = np.nan
        block.read_into(file, arrays)
        if stored is not samples:
            samples[:] = stored

    def blank_gaps(
        self, blocks: list[Block], scans: int, no_reading: float | None
    ) -> tuple[tuple[int, int], ...]:
        """Gives lost scans no readings, and times between those of their neighbours. Returns the gaps."""
        dtype = self.samples.dtype
        if dtype.kind == "f":
            blank = np.nan
        else:
            blank = no_reading if no_reading is not None and 0 <= no_reading <= np.iinfo(dtype).max else 0
        starts, stops = [0, *(block.stop for block in blocks)], [*(block.first for block in blocks), scans]
        gaps = [(start, stop) for start, stop in zip(starts, stops, strict=True) if stop > start]
        for start, stop in gaps:
            self.samples[start:stop] = blank
            if self.distance is not None:
                self.distance[start:stop] = np.nan
            before_ns = self.times_ns.item(start - 1 if start else stop)
            after_ns = self.times_ns.item(stop) if stop < scans else before_ns
            step_ns = max(after_ns - before_ns, 0) // (stop - start + 1)
            self.times_ns[start:stop] = before_ns + step_ns * np.arange(1, stop - start + 1)
        return tuple((start, stop - start) for start, stop in gaps)
