"""Deletes old recordings, if the user has set a limit.

A file goes only if it still has the name that the recorder gave it and is a finished recording of the passage
in that name. Age counts from its last write, since the clock of a camera or of a replayed coil may say
anything. The folder is listed rarely and files go a few at a time, so the recorder is never held up for long.
"""

import contextlib
import logging
import math
import os
import stat
from collections.abc import Container
from pathlib import Path

from coilscan.stream.errors import InputError
from coilscan.stream.store.recordings.folder import NAME
from coilscan.stream.store.recordings.reading import read_summary

log = logging.getLogger(__name__)

_LISTING_INTERVAL_NS = 3600 * 10**9
_FILES_AT_A_TIME = 50


class Retention:
    def __init__(self, folder: Path, keep_days: float | None, keep_gb: float | None) -> None:
        self._folder = folder
        self._max_age_ns = (keep_days or math.inf) * 86_400e9
        self._max_bytes = (keep_gb or math.inf) * 1e9
        self._files: dict[str, tuple[int, int]] = {}
        """The last write and the size of each file that may have to go, oldest first."""
        self._total_bytes = 0
        self._listed_ns: int | None = None

    def note(self, path: Path) -> None:
        """A recording has just been closed."""
        self._total_bytes -= self._files.pop(path.name, (0, 0))[1]
        if facts := _facts(path):
            self._files[path.name] = facts
            self._total_bytes += facts[1]

    def enforce(self, now_ns: int, in_use: Container[int]) -> bool:
        """`in_use` are passages to leave alone. True if there may be more to do."""
        if self._listed_ns is None or abs(now_ns - self._listed_ns) > _LISTING_INTERVAL_NS:
            self._listed_ns = now_ns
            self._list()
        due: list[str] = []
        excess_bytes = self._total_bytes - self._max_bytes
        newest = next(reversed(self._files), None)
        for name, (written_ns, size) in self._files.items():
            too_old = now_ns - written_ns > self._max_age_ns
            if len(due) == _FILES_AT_A_TIME or not (too_old or (excess_bytes > 0 and name != newest)):
                break
            if _passage(name) not in in_use:
                due.append(name)
                excess_bytes -= size
        for name in due:
            size = self._files.pop(name)[1]
            if self._delete(self._folder / name):
                self._total_bytes -= size
        return bool(due)

    def _list(self) -> None:
        names: list[str] = []
        with contextlib.suppress(OSError):
            names = os.listdir(self._folder)
        found = {
            name: facts for name in filter(NAME.fullmatch, names) if (facts := _facts(self._folder / name))
        }
        self._files = dict(sorted(found.items(), key=lambda item: (item[1][0], item[0])))
        self._total_bytes = sum(size for _, size in found.values())

    def _delete(self, path: Path) -> bool:
        """Whether it is gone."""
        try:
            summary = read_summary(path)
            if summary.finished and summary.label.startswith(f"{_passage(path.name):016x}"):
                path.unlink()
        except (InputError, OSError) as error:
            if os.path.exists(path):
                log.warning("an old recording stays: %s", error)
        return not os.path.exists(path)


def _passage(name: str) -> int:
    found = NAME.fullmatch(name)
    return int(found["passage"], 16) if found else 0


def _facts(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_size) if stat.S_ISREG(status.st_mode) else None
