"""The MP150's lines: temperatures become pixels, pixels become bytes, and faults spoil the bytes."""

import binascii
import struct
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilscan.simulators.mp150_commands import Registers

MARKER = b"\x16\xff\x10\xff"
INNER_C = 35

Checksum = Literal["sum", "crc"]
FaultKind = Literal["damage", "drop", "insert", "marker", "stall", "disconnect", "error"]


@dataclass(frozen=True)
class Fault:
    """Something that goes wrong at one line. Lines count from 0 over floor and coils, across connections.

    damage, drop, insert   `count` bytes of the line are altered, left out or added, from byte `at`
    marker                 the pixels hold the line marker at byte `at`; the line is valid
    disconnect             the connection closes after `at` bytes of the line, whose rest is lost
    stall                  nothing comes for `seconds`; then the line does
    error                  lines stop before this one and the error `bits` are set; `ES` clears them once
                           `seconds` have passed, and the lines must then be started again
    """

    line: int
    kind: FaultKind
    at: int = 20
    count: int = 1
    seconds: float = 0.0
    bits: int = 1 << 30

    def __post_init__(self) -> None:
        if self.kind not in get_args(FaultKind):
            raise ValueError(f"a fault is one of {', '.join(get_args(FaultKind))}, not {self.kind!r}")


def quantise(celsius: NDArray[Any], registers: Registers) -> NDArray[Any]:
    """One line's pixels, in their type on the wire. The protocol has no "no reading": that reads coldest."""
    if len(celsius) != registers.pixels:
        celsius = celsius[_looked_at(len(celsius), registers)]
    dtype, scale, offset = registers.coding
    low, high = registers.model_range
    measured = np.fmin(np.fmax(celsius.astype(float), low), high)
    pixels: NDArray[Any] = np.rint((measured - offset) / scale).clip(0, np.iinfo(dtype).max).astype(dtype)
    return pixels


def _looked_at(columns: int, registers: Registers) -> NDArray[np.intp]:
    """Which of some evenly spaced columns each pixel sees. Pixels are evenly spaced in angle."""
    half_view = np.radians(registers.view_degrees / 2)
    angles = half_view * ((2 * np.arange(registers.pixels) + 1) / registers.pixels - 1)
    seen: NDArray[np.intp] = ((np.tan(angles) / np.tan(half_view) + 1) / 2 * columns).astype(np.intp)
    return seen


def plant_marker(pixels: NDArray[Any], at: int) -> None:
    start = min(max(at - len(MARKER), 0), pixels.nbytes - len(MARKER))
    pixels.view(np.uint8)[start : start + len(MARKER)] = list(MARKER)


def encode(pixels: NDArray[Any], trigger: bool, registers: Registers, checksum: Checksum) -> bytes:
    if not registers.framed:
        return pixels.tobytes()
    body = pixels.tobytes() + struct.pack("<B3HB", INNER_C, 0, 0, 0, trigger)
    check = sum(body) % 65_536 if checksum == "sum" else binascii.crc_hqx(body, 0xFFFF)
    return MARKER + body + struct.pack("<H", check)


def spoil(line: bytes, fault: Fault, rng: Generator) -> bytes:
    at = min(fault.at, len(line) - 1)
    before, hit, after = line[:at], line[at : at + fault.count], line[at + fault.count :]
    match fault.kind:
        case "damage":
            return before + bytes(byte ^ int(rng.integers(1, 256)) for byte in hit) + after
        case "drop":
            return before + after
        case "insert":
            return before + rng.bytes(fault.count) + hit + after
        case "disconnect":
            return before
        case _:
            return line
