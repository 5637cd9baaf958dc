"""Small coils with known changes, built apart from the simulator and on other assumptions."""

import numpy as np

PATTERNS = {
    "level": lambda across: np.ones_like(across),
    "wedge": lambda across: 1 - 2 * across,
    "crown": lambda across: 1 / 3 - (2 * across - 1) ** 2,
    "buckle": lambda across: np.sin(5 * np.pi * across),
    "streak": lambda across: np.exp(-0.5 * ((across - 0.3) / 0.04) ** 2),
}


def correlated(random, scans, memory):
    values = random.standard_normal(scans)
    for scan in range(1, scans):
        values[scan] = memory * values[scan - 1] + np.sqrt(1 - memory**2) * values[scan]
    return values


def strip(changes=(), scans=1500, width=130, seed=0, noise=1.0, crown=12.0, borders=None, floor=35.0):
    """`changes` are (position, kind, °C, ramp). `borders` are (left, right), fixed or for each scan."""
    random, along = np.random.default_rng(seed), np.arange(scans)[:, None]
    left, right = (np.reshape(side, (-1, 1)) for side in borders or (0, width))
    pixels = np.arange(width) + 0.5
    across = np.clip((pixels - left) / (right - left), 0, 1)
    image = np.zeros((scans, width)) + 150 + crown * PATTERNS["crown"](across)
    for position, kind, size, ramp in changes:
        image += (
            size * np.clip((along - position + 0.5) / max(ramp, 1e-9) + 0.5, 0, 1) * PATTERNS[kind](across)
        )
    image += noise * 0.25 * (random.standard_normal(scans) + correlated(random, scans, 0.8))[:, None]
    cover = np.clip(np.minimum(pixels - left, right - pixels) + 0.5, 0, 1)
    image = cover * image + (1 - cover) * floor
    return (image + noise * random.standard_normal(image.shape)).astype(np.float32)


def wandering(scans, width=130):
    shift = 0.03 * width * np.sin(np.arange(scans) / 170)
    return 0.12 * width + shift, 0.9 * width + shift - 0.03 * width * (np.arange(scans) > scans * 0.43)


def harsh(changes=(), scans=1500, width=130, seed=0):
    """Whole degrees, with a floor, wander, empty ends, drops, roll marks, bad pixels and losses."""
    image = strip(changes, scans, width, seed, borders=wandering(scans, width))
    random = np.random.default_rng(seed + 1)
    image[:50] = 35 + random.standard_normal((50, width))
    image[-60:] = 35 + random.standard_normal((60, width))
    for _ in range(scans // 40):
        scan, pixel = random.integers(scans), random.integers(width)
        image[scan : scan + random.integers(1, 7), pixel : pixel + width // 40 + 1] -= random.uniform(10, 50)
    image[137:-60:211, width // 2 : width // 2 + width // 12] += 15
    image[:, width // 3], image[:, 2 * width // 3], image[:, width // 2 - 2] = 0, 141, np.nan
    image[np.arange(scans) % 97 == 90] = np.nan
    return np.round(image)


def in_batches(segmenter, image, sizes, distance=None):
    """Every event and the whole trace, with the batch sizes taken in turn."""
    events, traces, start = [], [], 0
    while start < len(image):
        rows = slice(start, start + sizes[len(traces) % len(sizes)])
        events += segmenter.feed(image[rows], None if distance is None else distance[rows])
        traces.append(segmenter.trace.copy())
        start = rows.stop
    events += segmenter.close()
    return events, np.concatenate([*traces, segmenter.trace])


def of_kind(events, name):
    return [event for event in events if event.event == name]
