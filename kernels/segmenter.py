"""The streaming segmenter: so far the gradient, its projection and the peaks."""

import math

import numpy as np

from coilscan.kernels.events import Edge
from coilscan.kernels.operators import create_operator
from coilscan.kernels.settings import Settings


class Segmenter:
    def __init__(
        self,
        width,
        *,
        scale=1.0,
        offset=0.0,
        no_reading=None,
        clip=None,
        places=None,
        limits=None,
        **settings,
    ):
        self.settings = Settings(**settings)
        self.width, self.borders = width, (0.0, float(width))
        self.threshold = self.settings.threshold or 1.0
        self.count = self.watermark = 0
        self.trace = np.empty((0, 6))
        self._scale, self._no_reading = abs(scale), no_reading
        self._operator = create_operator("boxcar", width, np.float64, length=self.settings.window)
        self._peak = self._valley = self._left = self._right = self._last = 0.0
        self._at = None

    def feed(self, scans, distance=None):
        scans = np.array(scans, np.float64, ndmin=2)
        scans[scans == self._no_reading] = np.nan
        self.trace, edges = np.empty((len(scans), 6)), []
        for row, value in enumerate((self._operator.advance(scans) * self._scale).tolist()):
            position = self.count - self._operator.lag
            if self._at is not None and position == self._at + 1:
                self._right = value
            if value > max(self._peak if self._at is not None else self._valley * 2**0.5, self.threshold):
                self._at, self._peak, self._left = position, value, self._last
            elif self._at is not None and value < self._peak * 0.5**0.5:
                edges.append(Edge(self._at + (self._left <= self._right), self.count, self._peak))
                self._at, self._valley = None, value
            elif value < self._valley:
                self._valley = value
            self._last = value
            self.watermark = max(position if self._at is None else self._at, 0)
            self.trace[row] = position, value, self.threshold, 0, self.width, self.watermark
            self.count += 1
        return edges

    def skip(self, count):
        edges = self.feed(np.full((min(count, self.settings.window), self.width), math.nan))
        self.count += count - len(self.trace)
        return edges

    def close(self):
        self.trace, self.watermark = self.trace[:0], self.count
        return []

    push, finish = feed, close
