"""The scanner's stream of bytes as lines (line mode 9). No I/O.

A line is a marker, the pixels, a few bytes of status and a checksum. The marker can occur among the pixels,
so after damage a line counts only if another marker follows at the line's length. Lines carry no number: how
many were lost is reckoned from the bytes that had to be skipped.

The checksum's rule is a guess. Until a line has passed it, failing lines are held back; if the first several
all fail while the framing holds, the guess is wrong, and framing alone decides.
"""

import dataclasses
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coilscan.stream.sources.mp150.options import DataMode
from coilscan.stream.wire.messages import CoilStart

MARKER = b"\x16\xff\x10\xff"
TRIAL_LINES = 12
"""So many lines in a row settle whether the checksum's rule holds."""

_STATUS_BYTES = 10  # inner temperature, three sector values, trigger input, checksum
_TRIGGER_AT = -3
_PIXEL_TYPES: dict[str, np.dtype[Any]] = {"B": np.dtype("u1"), "W": np.dtype("<u2"), "WT2": np.dtype(">u2")}


@dataclasses.dataclass(frozen=True)
class LineFormat:
    mode: DataMode
    pixels: int
    view_degrees: int
    low_c: int
    high_c: int
    rate_hz: float

    @property
    def size_bytes(self) -> int:
        return len(MARKER) + self.pixels * _PIXEL_TYPES[self.mode].itemsize + _STATUS_BYTES

    def coil_start(self) -> CoilStart:
        """What all its coils have in common. Places are in units of the scanner's height over the strip."""
        angles = np.radians(self.view_degrees) * ((np.arange(self.pixels) + 0.5) / self.pixels - 0.5)
        start = CoilStart(width=self.pixels, places=np.tan(angles).tolist(), clip=(self.low_c, self.high_c))
        if self.mode != "W":
            top = np.iinfo(_PIXEL_TYPES[self.mode]).max
            start.scale, start.offset, start.clip = (self.high_c - self.low_c) / top, self.low_c, (0, top)
        return start


class Line(NamedTuple):
    samples: NDArray[Any]
    trigger: bool
    lost_before: int


class LineReader:
    """The lines, and the losses between them, are the same however the bytes are cut up."""

    def __init__(self, format: LineFormat, checksum: bool = True) -> None:
        self.checksum: Literal["untried", "holds", "fails", "off"] = "untried" if checksum else "off"
        self._size = format.size_bytes
        self._pixels, self._pixel_type = format.pixels, _PIXEL_TYPES[format.mode]
        self._buffer = b""
        self._in_step = False
        """A line is due at the very start of the buffer."""
        self._skipped_bytes = 0
        self._skipped_marker = False
        self._lost = 0
        self._on_trial: list[Line] = []
        self._passes = 0

    def receive(self, data: bytes) -> list[Line]:
        buffer, size = self._buffer + data, self._size
        lines: list[Line] = []
        at = 0
        while len(buffer) - at >= size:
            if buffer.startswith(MARKER, at):
                whole = buffer[at : at + size]
                passes = _passes(whole)
                # A line that is proven good does not wait for the next one.
                proven = passes and self._in_step and self.checksum == "holds"
                if not proven and len(buffer) - at < size + len(MARKER):
                    break
                if proven or buffer.startswith(MARKER, at + size):
                    if passes or self.checksum != "holds":
                        lines += self._judge(self._line(whole), passes)
                        at, self._in_step = at + size, True
                        continue
                    if self._in_step:
                        at, self._lost = at + size, self._lost + 1
                        continue
                self._skipped_marker |= self._in_step
            found = buffer.find(MARKER, at + 1)
            resume = found if found >= 0 else len(buffer) - len(MARKER) + 1
            self._skipped_bytes += resume - at
            at, self._in_step = resume, False
        self._buffer = buffer[at:]
        return lines

    def finish(self) -> list[Line]:
        """The stream has ended. A last line that is whole needs no marker after it."""
        return self.receive(MARKER) if len(self._buffer) == self._size else []

    def _line(self, whole: bytes) -> Line:
        lost = self._lost + max(round(self._skipped_bytes / self._size), self._skipped_marker)
        self._lost, self._skipped_bytes, self._skipped_marker = 0, 0, False
        pixels = np.frombuffer(whole, self._pixel_type, self._pixels, len(MARKER))
        return Line(pixels.astype(self._pixel_type.newbyteorder("=")), whole[_TRIGGER_AT] != 0, lost)

    def _judge(self, line: Line, passes: bool) -> list[Line]:
        if self.checksum == "fails":
            self._passes = self._passes + 1 if passes else 0
            if self._passes == TRIAL_LINES:
                self.checksum = "holds"
        elif self.checksum == "untried":
            if passes:
                failed, self._on_trial, self.checksum = self._on_trial, [], "holds"
                lost = sum(1 + each.lost_before for each in failed)
                return [line._replace(lost_before=line.lost_before + lost)]
            self._on_trial.append(line)
            if len(self._on_trial) < TRIAL_LINES:
                return []
            failed, self._on_trial, self.checksum = self._on_trial, [], "fails"
            return failed
        return [line]


def _passes(whole: bytes) -> bool:
    return sum(whole[len(MARKER) : -2]) % 65536 == int.from_bytes(whole[-2:], "little")
