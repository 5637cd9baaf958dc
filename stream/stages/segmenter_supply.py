"""Gives each coil a new `Segmenter`, which takes about a millisecond to make.

If dozens of scanners begin a coil at the same moment, that adds up, and all their scans wait. So where there
are many, the next coil's is made during the running one, in the hope that its settings will be the same.
"""

import contextlib
from typing import Any, NamedTuple

import msgspec

from coilscan.kernels import Segmenter
from coilscan.kernels.jit.records import Table
from coilscan.kernels.settings import Settings
from coilscan.stream.config import build, build_limits, build_rolls

MANY_SCANNERS = 8
_SPARE_EVERY_NS = 100_000_000


class Recipe(NamedTuple):
    width: int
    sample_keywords: dict[str, Any]
    settings: dict[str, Any]

    @property
    def key(self) -> bytes:
        """Stricter than ==, for which 1 and True are alike."""
        return msgspec.json.encode(self)


class SegmenterSupply:
    """An origin is one source, which has one coil at a time."""

    def __init__(self, verdict_only: bool) -> None:
        self._verdict_only = verdict_only
        self._wanted: dict[int, Recipe] = {}
        self._spares: dict[int, tuple[bytes, Segmenter]] = {}
        self._memory: dict[int, Table] = {}
        self._made_ns = 0

    def take(self, origin: int, recipe: Recipe) -> Segmenter:
        """The origin's last one must be out of use. Raises ValueError if the settings do not fit."""
        self._wanted[origin] = recipe
        spare = self._spares.pop(origin, None)
        return spare[1] if spare and spare[0] == recipe.key else self._make(origin, recipe)

    def prepare(self, scanners: int, now_ns: int) -> None:
        """Makes one spare, if one is due. `scanners` is how many have a running coil."""
        if scanners > MANY_SCANNERS and self._wanted and abs(now_ns - self._made_ns) >= _SPARE_EVERY_NS:
            self._made_ns, origin = now_ns, next(iter(self._wanted))
            recipe = self._wanted.pop(origin)
            with contextlib.suppress(Exception):  # a coil that meets the same fault will report it
                self._spares[origin] = recipe.key, self._make(origin, recipe)

    def _make(self, origin: int, recipe: Recipe) -> Segmenter:
        segmenter = Segmenter(
            recipe.width,
            **recipe.sample_keywords,
            limits=build_limits(recipe.settings),
            rolls=build_rolls(recipe.settings),
            verdict_only=self._verdict_only,
            **vars(build(Settings, recipe.settings)),
        )
        self._memory[origin] = segmenter.prepare(self._memory.get(origin))
        return segmenter
