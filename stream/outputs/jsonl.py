"""Events as JSON Lines on standard output."""

import sys
from collections.abc import Mapping
from os import PathLike
from typing import Any

import msgspec

_encoder = msgspec.json.Encoder(
    enc_hook=lambda value: str(value) if isinstance(value, PathLike) else value.tolist()
)


def emit(*events: Mapping[str, Any]) -> None:
    """NaN and the infinities become null; numpy values and paths are welcome."""
    sys.stdout.buffer.write(_encoder.encode_lines(events))
    sys.stdout.buffer.flush()
