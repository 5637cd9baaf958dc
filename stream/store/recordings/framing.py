"""The MCAP records that frame a recording. No I/O.

A recording is a strict subset of MCAP: a fixed preamble, then uncompressed chunks of one channel each, then
the index. The `mcap` library cannot continue a file, and copies every scan several times, so the few records
are packed here. The reader checks a frame by packing it again, which leaves no byte of a file unchecked.
"""

import enum
import struct
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

FORMAT_VERSION = 1
MAGIC = b"\x89MCAP0\r\n"
LIBRARY = "coilscan recording format "
MAX_CHUNK_BYTES = 32 << 20


class Channel(enum.IntEnum):
    START = 1
    SCANS = 2
    EVENTS = 3
    CHANGES = 4
    SPEED = 5
    MARKS = 6
    END = 7
    SUMMARY = 8


_HEADER, _FOOTER, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX = 1, 2, 4, 5, 6, 7, 8
_STATISTICS, _DATA_END = 11, 15
_PREFIX = struct.Struct("<BQ")  # every record: its kind, and the bytes that follow

CHUNK_HEAD = struct.Struct("<BQQQQIIQ")  # prefix, two times, size, CRC, length of the codec's name, size
MESSAGE_HEAD = struct.Struct("<BQHIQQ")  # prefix, channel, sequence, two times
_INDEX_HEAD = struct.Struct("<BQHI")  # prefix, channel, bytes of entries
_INDEX_ENTRY = struct.Struct("<QQ")  # time, offset in the chunk
# prefix, two times, offset, length, a map of one channel to its index, that index's length, codec, two sizes
_CHUNK_ENTRY = struct.Struct("<BQQQQQIHQQIQQ")
_FOOTER_HEAD = struct.Struct("<BQQQ")  # prefix, where the index starts, where its offsets start

TAIL_BYTES = _CHUNK_ENTRY.size + _FOOTER_HEAD.size + 4 + len(MAGIC)


class Frame(NamedTuple):
    """Where a chunk lies, and what the file's index says of it."""

    offset: int
    channel: int
    time_ns: int
    size: int
    """The bytes of its messages, their heads included."""
    messages: int

    @property
    def index_at(self) -> int:
        return self.offset + CHUNK_HEAD.size + self.size

    @property
    def stop(self) -> int:
        return self.index_at + _INDEX_HEAD.size + _INDEX_ENTRY.size * self.messages


def _record(kind: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return _PREFIX.pack(kind, len(body)) + body


def _text(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode("ascii")


_CHANNELS = b"".join(
    _record(
        _CHANNEL,
        struct.pack("<HH", channel, 0),
        _text(f"/{channel.name.lower()}"),
        _text("coilscan.scans" if channel is Channel.SCANS else "json"),
        bytes(4),
    )
    for channel in Channel
)
PREAMBLE = MAGIC + _record(_HEADER, _text(""), _text(f"{LIBRARY}{FORMAT_VERSION}")) + _CHANNELS


def chunk_head(time_ns: int, size: int, crc: int) -> bytes:
    return CHUNK_HEAD.pack(
        _CHUNK, CHUNK_HEAD.size - _PREFIX.size + size, time_ns, time_ns, size, crc, 0, size
    )


def message_head(channel: int, sequence: int, time_ns: int, size: int) -> bytes:
    """`sequence` counts all the file's messages, so that a chunk cannot go missing unnoticed."""
    length = MESSAGE_HEAD.size - _PREFIX.size + size
    return MESSAGE_HEAD.pack(_MESSAGE, length, channel, sequence & 0xFFFFFFFF, time_ns, time_ns)


def message_size(length: int) -> int:
    """The bytes of data in a message whose prefix gives `length`."""
    return length + _PREFIX.size - MESSAGE_HEAD.size


def message_index(channel: int, time_ns: int, sizes: Sequence[int]) -> bytes:
    entries = _INDEX_ENTRY.size * len(sizes)
    index = [_INDEX_HEAD.pack(_MESSAGE_INDEX, _INDEX_HEAD.size - _PREFIX.size + entries, channel, entries)]
    offset = 0
    for size in sizes:
        index.append(_INDEX_ENTRY.pack(time_ns, offset))
        offset += MESSAGE_HEAD.size + size
    return b"".join(index)


def ending(frames: Sequence[Frame]) -> bytes:
    """All that follows the last chunk of a finished file."""
    data_end = _record(_DATA_END, bytes(4))
    counts: Counter[int] = Counter()
    entries = []
    for frame in frames:
        offset, channel, time_ns, size, messages = frame
        counts[channel] += messages
        index_at = frame.index_at
        place = (offset, index_at - offset, 10, channel, index_at, frame.stop - index_at)
        length = _CHUNK_ENTRY.size - _PREFIX.size
        entries.append(_CHUNK_ENTRY.pack(_CHUNK_INDEX, length, time_ns, time_ns, *place, 0, size, size))
    statistics = _record(
        _STATISTICS,
        struct.pack("<QHIIII", counts.total(), 0, len(Channel), 0, 0, len(frames)),
        struct.pack("<QQI", frames[0].time_ns, frames[-1].time_ns, 10 * len(counts)),
        *(struct.pack("<HQ", *count) for count in sorted(counts.items())),
    )
    footer = _FOOTER_HEAD.pack(_FOOTER, 20, frames[-1].stop + len(data_end), 0)
    index = b"".join([_CHANNELS, statistics, *entries, footer])
    return data_end + index + struct.pack("<I", crc32(index)) + MAGIC


def last_chunk_at(tail: bytes) -> int | None:
    """Where a file with these last `TAIL_BYTES` says that its last chunk lies. None if it is unfinished."""
    if len(tail) != TAIL_BYTES or not tail.endswith(MAGIC) or tail[0] != _CHUNK_INDEX:
        return None
    offset: int = _CHUNK_ENTRY.unpack_from(tail)[4]
    return offset
