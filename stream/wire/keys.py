"""CURVE keys on disk.

A line's folder holds `line.key`, `line.key_secret`, and one public key for each admitted client under
`clients/`. A client's folder holds `line.key` and its own `client.key_secret`.
"""

import contextlib
import os
import shutil
from pathlib import Path

import zmq.auth

from coilscan.stream.errors import InputError
from coilscan.stream.text import file_stem


def create_line(folder: Path) -> None:
    _create_pair(folder, "line")
    (folder / "clients").mkdir(mode=0o700, exist_ok=True)


def create_client(line: Path, name: str, folder: Path) -> None:
    """Make a client's folder, and admit the client to the line."""
    listing = line / "clients" / f"{file_stem(name)}.key"
    line_pair(line)
    if listing.exists():
        raise InputError(f"{listing} exists: delete it to revoke that client, or choose another name")
    if (folder / "line.key_secret").exists():
        raise InputError(f"{folder} holds a line's secret key; a client needs a folder of its own")
    _create_pair(folder, "client")
    shutil.copy(line / "line.key", folder)
    shutil.move(folder / "client.key", listing)


def line_pair(folder: Path) -> tuple[bytes, bytes]:
    return _pair(folder / "line.key_secret")


def client_keys(folder: Path) -> tuple[bytes, bytes, bytes]:
    """The line's public key, then our public and secret key. The line's own nodes are clients too."""
    own = folder / "client.key_secret"
    return _load(folder / "line.key")[0], *(_pair(own) if own.exists() else line_pair(folder))


class Admission:
    """Looks at the folder for each new connection, so that adding or revoking a client needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = line_pair(folder)[0]

    def callback(self, domain: str, key: bytes) -> bool:
        for listing in (self._folder / "clients").glob("*.key"):
            with contextlib.suppress(InputError):
                if _load(listing)[0] == key:
                    return True
        return key == self._own


def _create_pair(folder: Path, name: str) -> None:
    if (folder / f"{name}.key_secret").exists():
        raise InputError(f"{folder} already holds a {name} key, which is never overwritten")
    # pyzmq would make the secret readable by everyone.
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        zmq.auth.create_certificates(folder, name)
    finally:
        os.umask(mask)


def _pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None or len(secret) != 40:
        raise InputError(f"{path} holds no secret key")
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path} can be read by others: run `chmod 600` on it")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(path)
    except (OSError, ValueError, IndexError):
        public, secret = b"", None
    if len(public) != 40:
        raise InputError(f"{path} is missing or is not a key from `coilscan keys`")
    return public, secret
