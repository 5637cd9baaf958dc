"""Named nuisances: things in a mill that change the readings but are not edges.

Each is one function that draws on a `Canvas`. It has a random stream of its own, so it never alters the strip
or another nuisance. Sizes are ordinary ones for strip at 100-200 °C, and come from physics and practice,
never from what a detector can cope with. Keep some out of a detector's training: they test it on kinds of
noise that it has not seen.
"""

from collections.abc import Callable, Iterable

from numpy.random import Generator

from coilscan.simulators.chance import Chance
from coilscan.simulators.nuisances.canvas import Canvas

Nuisance = Callable[[Canvas, Generator], None]


def apply(nuisances: Iterable[Nuisance], canvas: Canvas, chance: Chance) -> None:
    """Draw those of the nuisances that the options name. A function's name is the option's."""
    for nuisance in nuisances:
        if nuisance.__name__ in canvas.options.nuisances:
            nuisance(canvas, chance.of(f"nuisance {nuisance.__name__}"))
