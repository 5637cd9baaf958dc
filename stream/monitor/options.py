"""Where the pages are served, and to whom."""

import dataclasses
from pathlib import Path

from coilscan.stream.config import option
from coilscan.stream.wire.addresses import is_loopback

DEFAULT_PORT = 8750
MIN_TOKEN_CHARACTERS = 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Monitoring:
    """Monitor"""

    monitor: bool = option(True, "serve the line to browsers")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Web:
    """Browser pages"""

    host: str = option("127.0.0.1", "the address to serve the pages at; any but loopback needs a token")
    port: int | None = option(None, f"their port; 0 takes a free one (default: {DEFAULT_PORT} if it is free)")
    token: str | None = option(None, "a secret that a browser must give once; best kept in the config file")
    allow_host: tuple[str, ...] = option((), "more names by which browsers may ask for this machine")
    tls_cert: Path | None = option(None, "a PEM certificate chain: serves https")
    tls_key: Path | None = option(None, "its private key, if that is in a file of its own")

    def __post_init__(self) -> None:
        if self.port is not None and not 0 <= self.port <= 65_535:
            raise ValueError(f"port must be from 0 to 65535, not {self.port}")
        if self.token is not None and len(self.token) < MIN_TOKEN_CHARACTERS:
            raise ValueError(f"token must have at least {MIN_TOKEN_CHARACTERS} characters")
        if self.token is None and not is_loopback(self.host):
            raise ValueError(f"host {self.host!r} can be reached from other machines: give --token as well")
        if self.token is None and self.allow_host:
            raise ValueError("allow_host lets other machines in through a proxy: give --token as well")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
