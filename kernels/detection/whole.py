"""Whole coils, through the streaming steps."""

from dataclasses import asdict

import numpy as np

from coilscan.kernels.segmenter import Segmenter


def segment(image, *, distance=None, **keywords):
    image = np.asarray(image)
    image = image[:, None] if image.ndim == 1 else image
    segmenter = Segmenter(image.shape[1], **keywords)
    return [edge.position for edge in segmenter.push(image, distance) + segmenter.finish()]


def sweep(image, settings, **keywords):
    return [segment(image, **keywords, **asdict(each)) for each in settings]


def warm_up():
    segment(np.zeros((1, 1)))
