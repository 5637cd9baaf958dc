"""Events on standard output, one a line."""

from collections.abc import Sequence

from coilscan.stream.outputs.jsonl import emit
from coilscan.stream.outputs.wording import sentence
from coilscan.stream.stages.sink import Sink
from coilscan.stream.text import printable
from coilscan.stream.wire.messages import Event


class JsonPrinter(Sink):
    def deliver(self, events: Sequence[Event]) -> None:
        emit(*events)


class TextPrinter(Sink):
    """For a log: leaves out what the next line or the coil's end would say again."""

    def deliver(self, events: Sequence[Event]) -> None:
        lines = [
            printable(f"{event['coil'] or event.get('node') or event['name']}: {text}") + "\n"
            for event in events
            if (text := sentence(event))
        ]
        print(end="".join(lines), flush=True)
