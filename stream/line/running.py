"""Running a whole line: the supervisor, and the last consumer, which shows the events."""

import contextlib
import dataclasses
import gc
import logging
import math
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from coilscan.stream.config import Config
from coilscan.stream.events import Event
from coilscan.stream.line.options import Printing
from coilscan.stream.line.roles import FINISHED_BADLY, STOPPED_BADLY, Addresses
from coilscan.stream.line.signals import on_stop_signal
from coilscan.stream.line.supervisor import NodeRefused, Supervisor
from coilscan.stream.line.wiring import Layout, lay_out
from coilscan.stream.outputs.printers import JsonPrinter, TextPrinter
from coilscan.stream.sources.options import Pacing
from coilscan.stream.sources.specs import parse_sources
from coilscan.stream.stages.node import Node
from coilscan.stream.stages.priority import give_way
from coilscan.stream.stages.sink import Sink
from coilscan.stream.store.files import find_coils
from coilscan.stream.wire.addresses import ipc_folder
from coilscan.stream.wire.feeds import Feed
from coilscan.stream.wire.messages import CoilEnd, CoilStart, Health, LiveValues, Message
from coilscan.stream.wire.options import Network
from coilscan.stream.wire.sockets import Sockets

log = logging.getLogger(__name__)

_SLOW_START_S = 5.0
_DRAIN_S = 0.9  # after Ctrl-C, for the running coil to be seen through; all is over within 2 s
_SAVING_S = 1.7  # the recorder may use all that the drain leaves of this, to save what it holds
_LAST_RESORT_S = 1.85


class _Watch(Sink):
    """Passes everything on to the display, and tells the supervisor how the line is doing."""

    def __init__(self, display: Sink, supervisor: Supervisor, layout: Layout) -> None:
        super().__init__()
        self.refused = 0
        self._recorder_failing = False
        self._playing: dict[int, CoilStart] = {}
        self._slow_start_s = time.monotonic() + _SLOW_START_S
        self._display, self._supervisor, self._notes = display, supervisor, layout.notes
        self._sources = {
            child.details["scanner"]: child for child in layout.children if child.role == "source"
        }

    @property
    def failed(self) -> bool:
        """A node says so by its exit status. A recorder that had no time to exit is judged by its health."""
        return any(
            child.status in (FINISHED_BADLY, STOPPED_BADLY)
            or (
                child.role == "recorder"
                and child.status in (None, -signal.SIGKILL)
                and self._recorder_failing
            )
            for child in self._supervisor.children
        )

    def announce(self) -> None:
        while self._notes:
            log.info("%s", self._notes.pop(0))

    def handle(self, message: Message, now_ns: int, origin: int = 0) -> Sequence[Message]:
        if isinstance(message, CoilStart):
            self.announce()
            self._playing[message.passage] = message
        elif isinstance(message, CoilEnd):
            start = self._playing.pop(message.passage, None)
            if start and not message.interrupted and (source := self._sources.get(start.scanner)):
                # Should this source die, it goes on with the first coil that it has not delivered.
                flags = {**source.config.flags, "skip": start.turn + 1}
                source.config = dataclasses.replace(source.config, flags=flags)
        return super().handle(message, now_ns, origin)

    def deliver(self, events: Sequence[Event]) -> None:
        self._display.deliver(events)

    def take(self, values: LiveValues) -> None:
        self._display.take(values)

    def show(self, nodes: Sequence[Health]) -> None:
        self.refused = max(self.refused, sum(node.refused for node in nodes))
        for node in nodes:
            if node.role == "recorder":
                self._recorder_failing = bool(node.alarms or node.lost or node.refused)
        if time.monotonic() > self._slow_start_s:
            self._slow_start_s = math.inf
            if not any(node.role == "segmenter" for node in nodes):
                log.info("compiling the detector for this machine; later starts are quick")
        self._supervisor.hear(nodes)
        if events := self._supervisor.news():
            self._display.deliver(events)
        self._display.show(nodes[1:])


def run_line(
    words: Sequence[str],
    config: Config,
    transport: Literal["ipc", "tcp"],
    health_s: float | None,
    stay: bool = False,
) -> int:
    """With `stay`, the monitor goes on serving after the last coil, until the line is stopped."""
    specs = parse_sources(words, config.get(Addresses).scanner)
    config.check_product(config.get(Pacing).product)
    for spec in specs:
        if spec.kind == "files":
            find_coils(spec.words)
    live = any(spec.live for spec in specs)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(ipc_folder()))
        layout = lay_out(specs, config, transport, folder)
        feed = Feed(stack.enter_context(Sockets(config.get(Network))), layout.scorer, "run")
        display: Sink = JsonPrinter(health_s) if config.get(Printing).json else TextPrinter()
        relay = None
        if sys.stdout.isatty() and not config.get(Printing).json:
            from coilscan.stream.outputs.live_view import LiveView

            display = view = stack.enter_context(LiveView())
            relay = view.note
        supervisor = Supervisor(layout.children, live, relay)
        watch = _Watch(display, supervisor, layout)
        node = Node("run", "run", watch, [feed])
        stack.callback(supervisor.stop)
        on_stop_signal(lambda: _stop(node, supervisor, watch))
        supervisor.start()
        give_way()  # only now, or the nodes would inherit it
        gc.freeze()  # a full collection of all that was imported would take a core from the scans
        display.deliver(supervisor.news())
        if live:
            watch.announce()
        try:
            if node.run():
                _await_the_rest(node, supervisor, watch, live)
                if stay:
                    _keep_the_monitor(node, supervisor)
        except NodeRefused as refusal:
            return refusal.status
    if watch.failed:
        return 1
    return 2 if watch.refused and not node.stopping else 0


def _await_the_rest(node: Node, supervisor: Supervisor, watch: _Watch, live: bool) -> None:
    """Waits for the nodes that store or send results. A live feed may also be waiting for its receipt."""
    roles = ("recorder", "database", "outputs", "source" if live else None)
    awaited = [child for child in supervisor.children if child.role in roles]
    while not node.stopping and any(child.status not in (0, FINISHED_BADLY) for child in awaited):
        watch.show([])
        time.sleep(0.02)


def _keep_the_monitor(node: Node, supervisor: Supervisor) -> None:
    for monitor in (child for child in supervisor.children if child.role == "monitor"):
        log.info("the last coil has ended; %s stays up until Ctrl-C", monitor.details["url"])
        while not node.stopping:
            time.sleep(0.1)


def _stop(node: Node, supervisor: Supervisor, watch: _Watch) -> None:
    """It ends the process itself if the main thread is stuck writing to a full pipe."""
    deadline_s = time.monotonic() + _LAST_RESORT_S
    supervisor.kill_after_s = time.monotonic() + _SAVING_S
    supervisor.stop(["source"], _DRAIN_S)
    node.stop()
    supervisor.stop()
    time.sleep(max(deadline_s - time.monotonic(), 0))
    os._exit(int(watch.failed))
