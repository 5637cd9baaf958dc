"""Events on standard output, one a line."""

import math
import time
from collections.abc import Sequence

import msgspec

from coilscan.stream.outputs.jsonl import emit
from coilscan.stream.outputs.wording import sentence
from coilscan.stream.stages.sink import Sink
from coilscan.stream.text import printable
from coilscan.stream.wire.messages import Event, Health


class JsonPrinter(Sink):
    def __init__(self, health_s: float | None = None) -> None:
        super().__init__()
        self._health_s = health_s
        self._shown_s = -math.inf

    def deliver(self, events: Sequence[Event]) -> None:
        emit(*events)

    def show(self, nodes: Sequence[Health]) -> None:
        if nodes and self._health_s and time.monotonic() >= self._shown_s + self._health_s:
            self._shown_s = time.monotonic()
            emit({"event": "health", "coil": None, "nodes": [msgspec.structs.asdict(node) for node in nodes]})


class TextPrinter(Sink):
    """For a log: leaves out what the next line or the coil's end would say again."""

    def deliver(self, events: Sequence[Event]) -> None:
        lines = [
            printable(f"{event['coil'] or event.get('node') or event['name']}: {text}") + "\n"
            for event in events
            if (text := sentence(event))
        ]
        print(end="".join(lines), flush=True)
