"""Reads and writes files so that a failure is one clear line and never half a file."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from coilscan.stream.errors import InputError, RunError
from coilscan.stream.text import printable

_USERS_MISTAKES = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name in front of whatever goes wrong while it is read."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("not a regular file")
        yield
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror or error}")) from error
    except InputError as error:
        raise InputError(printable(f"{path}: {error}")) from error


def check_size(size_bytes: int, limit_bytes: int, state: str = "") -> None:
    if size_bytes > limit_bytes:
        raise InputError(
            f"{size_bytes >> 20:,} MiB{state} is more than the limit of {limit_bytes >> 20:,} MiB"
        )


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    check_size(path.stat().st_size, limit_bytes)
    return path.read_bytes()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write that takes the place of `path` only once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            raise InputError(printable(f"cannot write {path}: not a regular file"))
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                if target.exists():
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        kind = InputError if isinstance(error, _USERS_MISTAKES) else RunError
        raise kind(printable(f"cannot write {path}: {error.strerror or error}")) from error


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as file:
        file.write(text.encode(encoding, errors="backslashreplace"))
