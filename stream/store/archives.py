"""Opens the zip archives that .npz and .xlsx files are, with a limit on what they unpack to."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coilscan.stream.errors import InputError
from coilscan.stream.store.disk import check_size

# zipfile has no one exception for damage. RuntimeError stands for a password or an unknown method.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OverflowError)


@contextmanager
def open_archive(path: Path, limit_bytes: int) -> Iterator[zipfile.ZipFile]:
    """zipfile unpacks no more than a member's stated size, so the stated sizes are the ones to check."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), limit_bytes, " unpacked")
            yield archive
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"is damaged, locked or no {path.suffix} file ({str(error)[:80]})") from None
