"""One chunk, to bytes and back.

A chunk holds JSON messages, or one block of scans. Reading a chunk of scans reads only its head: the scans
are fetched later, straight into the coil's arrays, or never if only a summary is wanted. No size in a file is
believed beyond the file's own length, and nothing is ever decompressed.
"""

import os
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32  # several times as fast as zlib's

from coilscan.stream.store.recordings import framing
from coilscan.stream.store.recordings.framing import CHUNK_HEAD, MESSAGE_HEAD, Channel, Frame
from coilscan.stream.wire.messages import Scans

# The file format's own, though they look like the wire's: the wire may change, and files must stay readable.
_SAMPLE_TYPES = dict(enumerate(map(np.dtype, ("u1", "<u2", "<f4", "<f8")), 1))
_SAMPLE_CODES = {dtype: code for code, dtype in _SAMPLE_TYPES.items()}
_BLOCK_HEAD = struct.Struct("<QIHBB")  # first, count, width, sample type, whether there are distances
_BLOCK_AT = CHUNK_HEAD.size + MESSAGE_HEAD.size
_ARRAYS_AT = _BLOCK_AT + _BLOCK_HEAD.size

CUT_OFF = "it breaks off"
_BAD_FRAME = "a chunk is malformed"
_BAD_CHECKSUM = "a chunk fails its checksum"


class Damage(Exception):
    """A chunk that cannot be trusted."""


class Block(NamedTuple):
    """Consecutive scans in a file, not yet read and so not yet checked."""

    first: int
    stop: int
    width: int
    dtype: np.dtype[Any]
    has_distance: bool
    at: int
    head_crc: int
    crc: int

    def read_into(self, file: int, arrays: Sequence[NDArray[Any]]) -> None:
        """`arrays` take the times, the distances if there are any, and the samples."""
        missing_bytes, crc = -os.preadv(file, arrays, self.at), self.head_crc  # type: ignore[arg-type]
        for array in arrays:
            missing_bytes += array.nbytes
            crc = crc32(array.data, crc)
        if missing_bytes or crc != self.crc:
            raise Damage(_BAD_CHECKSUM)

    def check(self, file: int) -> None:
        size = _array_bytes(self.stop - self.first, self.width, self.dtype, self.has_distance)
        self.read_into(file, [np.empty(size, np.uint8)])


def _array_bytes(count: int, width: int, dtype: np.dtype[Any], has_distance: bool) -> int:
    return count * (8 + 8 * has_distance + width * dtype.itemsize)


def pack_scans(scans: Scans) -> list[Any]:
    """The parts of a block's message. Arrays are not copied."""
    samples, distance = scans.samples, scans.distance
    head = _BLOCK_HEAD.pack(scans.first, *samples.shape, _SAMPLE_CODES[samples.dtype], distance is not None)
    arrays = [scans.times_ns, samples] if distance is None else [scans.times_ns, distance, samples]
    return [head, *(np.ascontiguousarray(array).data.cast("B") for array in arrays)]


def pack_chunk(
    offset: int, channel: Channel, sequence: int, time_ns: int, messages: Sequence[Sequence[Any]]
) -> tuple[Frame, list[Any]]:
    """A chunk and its index, as parts to write. Each message comes in parts too."""
    sizes = [sum(map(len, message)) for message in messages]
    parts = []
    for number, (message, size) in enumerate(zip(messages, sizes, strict=True), sequence):
        parts += [framing.message_head(channel, number, time_ns, size), *message]
    if len(messages) > 1:
        parts = [b"".join(parts)]
    crc = 0
    for part in parts:
        crc = crc32(part, crc)
    frame = Frame(offset, channel, time_ns, sum(sizes) + MESSAGE_HEAD.size * len(sizes), len(sizes))
    head, index = framing.chunk_head(time_ns, frame.size, crc), framing.message_index(channel, time_ns, sizes)
    return frame, [head, *parts, index]


def read_chunk(
    file: int, offset: int, file_bytes: int, sequence: int | None
) -> tuple[Frame, Block | list[bytes]]:
    """The chunk at `offset`, whose first message should have the number `sequence`."""
    head = os.pread(file, _ARRAYS_AT, offset) if offset < file_bytes else b""
    if len(head) < _ARRAYS_AT:
        raise Damage(CUT_OFF)
    _, _, time_ns, _, size, crc, _, _ = CHUNK_HEAD.unpack_from(head)
    if size > framing.MAX_CHUNK_BYTES or not head.startswith(framing.chunk_head(time_ns, size, crc)):
        raise Damage(_BAD_FRAME)
    if offset + CHUNK_HEAD.size + size > file_bytes:
        raise Damage(CUT_OFF)
    _, _, channel, stated, _, _ = MESSAGE_HEAD.unpack_from(head, CHUNK_HEAD.size)
    sequence = stated if sequence is None else sequence
    content: Block | list[bytes]
    if channel == Channel.SCANS:
        content, message_bytes = _block(head, offset, crc)
        sizes = [message_bytes]
        expected = framing.message_head(channel, sequence, time_ns, message_bytes)
        if size != MESSAGE_HEAD.size + message_bytes or head[CHUNK_HEAD.size : _BLOCK_AT] != expected:
            raise Damage(_BAD_FRAME)
    else:
        records = os.pread(file, size, offset + CHUNK_HEAD.size)
        if crc32(records) != crc:
            raise Damage(_BAD_CHECKSUM)
        content = _messages(records, channel, sequence, time_ns)
        sizes = [len(message) for message in content]
    index = framing.message_index(channel, time_ns, sizes)
    found = os.pread(file, len(index), offset + CHUNK_HEAD.size + size)
    if found != index:
        raise Damage(CUT_OFF if len(found) < len(index) else _BAD_FRAME)
    return Frame(offset, channel, time_ns, size, len(sizes)), content


def _block(head: bytes, offset: int, crc: int) -> tuple[Block, int]:
    """The block, and the bytes that its message must have."""
    first, count, width, code, has_distance = _BLOCK_HEAD.unpack_from(head, _BLOCK_AT)
    dtype = _SAMPLE_TYPES.get(code)
    if dtype is None or has_distance > 1 or not count:
        raise Damage(_BAD_FRAME)
    head_crc = crc32(head[CHUNK_HEAD.size :])
    block = Block(first, first + count, width, dtype, has_distance, offset + _ARRAYS_AT, head_crc, crc)
    return block, _BLOCK_HEAD.size + _array_bytes(count, width, dtype, has_distance)


def _messages(records: bytes, channel: int, sequence: int, time_ns: int) -> list[bytes]:
    messages: list[bytes] = []
    at = 0
    while at < len(records) or not messages:
        data_at = at + MESSAGE_HEAD.size
        size = (
            framing.message_size(MESSAGE_HEAD.unpack_from(records, at)[1]) if data_at <= len(records) else -1
        )
        if not 0 <= size <= len(records) - data_at or records[at:data_at] != framing.message_head(
            channel, sequence + len(messages), time_ns, size
        ):
            raise Damage(_BAD_FRAME)
        at = data_at + size
        messages.append(records[data_at:at])
    return messages
