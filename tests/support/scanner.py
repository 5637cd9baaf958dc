"""Scenes for a line scanner, and the driver wired to the emulator with no socket between them."""

import dataclasses

import numpy as np

from coilscan.stream.sources.mp150.faults import ScannerFault
from coilscan.stream.sources.mp150.options import Mp150Options
from coilscan.stream.sources.mp150.session import Session
from coilscan.stream.sources.options import Cutting
from coilscan.stream.wire.messages import CoilEnd, CoilStart, Scans, Watching


def view(scans, floor=30.0, strip=None, borders=(20, 108), width=128, noise=0.5, seed=0):
    """`floor` is °C or a profile; `strip` is °C or one value for each scan."""
    image = np.empty((scans, width))
    image[:] = floor
    if strip is not None:
        image[:, slice(*borders)] = np.reshape(strip, (-1, 1))
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def stepped(*levels, scans=300, **options):
    return view(scans * len(levels), strip=np.repeat(levels, scans), **options)


@dataclasses.dataclass
class CutCoil:
    start: CoilStart
    batches: list = dataclasses.field(default_factory=list)
    end: CoilEnd | None = None

    @property
    def samples(self):
        return np.concatenate([batch.samples for batch in self.batches])

    @property
    def indices(self):
        return [index for batch in self.batches for index in range(batch.first, batch.stop)]

    @property
    def times_ns(self):
        return np.concatenate([batch.times_ns for batch in self.batches])


def coils_in(messages):
    coils = []
    for message in messages:
        if isinstance(message, Watching):
            continue
        if isinstance(message, CoilStart):
            assert not coils or coils[-1].end
            coils.append(CutCoil(message))
            continue
        coil = coils[-1]
        assert message.passage == coil.start.passage and not coil.end
        if isinstance(message, Scans):
            assert not coil.batches or message.first >= coil.batches[-1].stop
            coil.batches.append(message)
        else:
            assert message.scans >= coil.batches[-1].stop
            coil.end = message
    return coils


def converse(device, seconds=3.0, piece_bytes=1 << 30, cutting=None, emissivity=None, polls=1, **options):
    """The coils, the session and every alarm that it had, after `seconds` on a clock of our own.

    With more `polls`, a device that runs flat out gives more lines in one read.
    """
    session = Session(Mp150Options(**options), cutting or Cutting(gap_scans=16), emissivity)
    messages, alarms, waiting = [], {}, b""
    device.connect(0.0)
    for tick in range(round(seconds * 50)):
        now_s, wall_ns = tick / 50, 10**18 + tick * 20_000_000
        data, waiting = waiting + b"".join(device.poll(now_s) for _ in range(polls)), b""
        try:
            for at in range(0, len(data) or 1, piece_bytes):
                if request := session.receive(data[at : at + piece_bytes], now_s, wall_ns):
                    waiting += device.receive(request, now_s)
        except ScannerFault as cause:
            session.close(cause, wall_ns)
            device.connect(now_s)
            waiting = b""
        messages += session.take()
        alarms |= session.alarms
    return coils_in(messages), session, alarms
