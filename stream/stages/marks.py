"""Giving a coil's start its experts' marks."""

import logging
from pathlib import Path

from coilscan.stream.errors import InputError
from coilscan.stream.store.marks import find_marks
from coilscan.stream.wire.messages import CoilStart

log = logging.getLogger(__name__)


def attach_marks(start: CoilStart, folder: Path) -> None:
    """Marks in `folder` replace any that came with the coil. Unreadable ones leave it unscored."""
    try:
        if sheet := find_marks(start.coil, folder):
            start.marks, start.groups, start.unscored = sheet.marks, sheet.groups, None
    except InputError as error:
        log.error("%s", error)
        start.marks, start.groups, start.unscored = None, None, str(error)
