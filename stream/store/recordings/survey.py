"""A walk through a file's chunks, up to the first that cannot be trusted. It reads no scans."""

import os
import re
from collections.abc import Callable
from typing import Any

from coilscan.stream.errors import InputError
from coilscan.stream.store.recordings import framing
from coilscan.stream.store.recordings.chunks import CUT_OFF, Block, Damage, read_chunk
from coilscan.stream.store.recordings.contents import Contents, Summary, decode
from coilscan.stream.store.recordings.framing import PREAMBLE, Channel, Frame


class Survey:
    """`file` is a descriptor. Raises InputError unless at least the coil's start is there."""

    def __init__(self, file: int) -> None:
        self.file_bytes = os.fstat(file).st_size
        self.contents: Contents
        self.frames: list[Frame] = []
        self.fault: str | None = None
        """What ended the walk, unless it was the proper end of a finished file."""
        self._chunks: list[Block | list[Any]] = []
        _check_preamble(file)
        try:
            self._walk(file)
        except Damage as damage:
            if not self.frames:
                raise InputError(f"nothing can be read: {damage} before the coil's start") from None
            self.fault = str(damage)

    @property
    def blocks(self) -> list[Block]:
        return [chunk for chunk in self._chunks if isinstance(chunk, Block)]

    def check_blocks(self, check: Callable[[Block], None]) -> None:
        """Forget the first block for which `check` raises Damage, and all that follows it."""
        for number, chunk in enumerate(self._chunks):
            try:
                if isinstance(chunk, Block):
                    check(chunk)
            except Damage as damage:
                self.fault = str(damage)
                del self.frames[number:], self._chunks[number:]
                self.contents = Contents(self.contents.opening)
                for frame, kept in zip(self.frames, self._chunks, strict=True):
                    self.contents.add(frame.channel, kept)
                return

    def _walk(self, file: int) -> None:
        offset, sequence, channel = len(PREAMBLE), 0, 0
        while channel != Channel.SUMMARY:
            frame, raw = read_chunk(file, offset, self.file_bytes, sequence)
            channel = frame.channel
            chunk = raw if isinstance(raw, Block) else decode(channel, raw)
            if (channel == Channel.START) != (sequence == 0):
                raise Damage("a chunk is out of place")
            if sequence == 0:
                self.contents = Contents(chunk[0])  # type: ignore[arg-type]
            self.contents.add(channel, chunk)
            self.frames.append(frame)
            self._chunks.append(chunk)
            offset, sequence = frame.stop, sequence + frame.messages
        ending = framing.ending(self.frames)
        found = os.pread(file, len(ending) + 1, offset)
        if found != ending:
            raise Damage(CUT_OFF if ending.startswith(found) else "its index is malformed")


def stored_summary(file: int) -> Summary | None:
    """A finished file's summary, found from its end in a few small reads."""
    file_bytes = os.fstat(file).st_size
    offset = framing.last_chunk_at(
        os.pread(file, framing.TAIL_BYTES, max(file_bytes - framing.TAIL_BYTES, 0))
    )
    if offset is None or os.pread(file, len(PREAMBLE), 0) != PREAMBLE:
        return None
    try:
        frame, raw = read_chunk(file, offset, file_bytes, None)
        if frame.channel == Channel.SUMMARY and isinstance(raw, list):
            summary: Summary = decode(frame.channel, raw)[-1]
            return summary
    except Damage:
        pass
    return None


def _check_preamble(file: int) -> None:
    found = os.pread(file, len(PREAMBLE), 0)
    if PREAMBLE.startswith(found):
        return
    stated = re.search(framing.LIBRARY.encode() + rb"(\d{1,6})", found)
    if not stated:
        kind = "an MCAP file, but not one that coilscan wrote" if found.startswith(framing.MAGIC) else None
        raise InputError(kind or "not a recording")
    if int(stated[1]) != framing.FORMAT_VERSION:
        raise InputError(
            f"a recording of format {int(stated[1])}; this coilscan reads format {framing.FORMAT_VERSION}"
        )
    raise InputError("nothing can be read: its first bytes are damaged")
