"""Small coils as messages."""

import numpy as np

from coilscan.stream.wire.messages import CoilEnd, CoilStart, Scans


def steps(edges=(300, 700), scans=1000, width=8, seed=0):
    """A strip that gets 10 °C hotter at each edge."""
    image = np.random.default_rng(seed).normal(150, 0.3, (scans, width)).astype(np.float32)
    for edge in edges:
        image[edge:] += 10
    return image


def scans_of(image, first, stop, passage=1):
    return Scans(
        passage=passage, first=first, samples=image[first:stop], times_ns=np.arange(first, stop) * 10**7
    )


def coil_messages(image, passage=1, batch=100, **start):
    return [
        CoilStart(passage=passage, width=image.shape[1], **{"coil": "c", "scanner": "s", **start}),
        *(
            scans_of(image, first, min(first + batch, len(image)), passage)
            for first in range(0, len(image), batch)
        ),
        CoilEnd(passage=passage, scans=len(image)),
    ]
