"""The loop that runs any stage as a node, with ZeroMQ sockets for its inputs and its log.

It sleeps until an input or a consumer sends something. It hands each message to the stage, and adds the
stage's answers to its log. A few times a second there is a *beat*: it renews cursors, gathers health and
notices silence.

While a node's only input flows, the node waits on that input alone and polls its other sockets now and then:
waking from a poll costs about as much as handling a scan. A node with many inputs lets their messages gather
for a moment instead, and sends its answers in bundles.

A coil is released upstream only when every required consumer downstream has released it in turn. So whichever
node dies, the coils that it had not finished are still in the log of the node before it.
"""

import collections
import logging
import math
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import zmq

from coilscan.stream.stages.stage import Stage
from coilscan.stream.wire.inputs import FLOW_S, Input
from coilscan.stream.wire.messages import CoilEnd, Control, Health, Message, Reply, Silence, WireError
from coilscan.stream.wire.producer import BEAT_S, Producer

log = logging.getLogger(__name__)

_POLL_S = 0.008
_MANY_INPUTS = 8
_GATHER_S = 0.002  # the longest that a message, or its answer, waits for others
_POLLS_A_TURN = 32
_RATE_BEATS = 8
_COMPLAINTS_A_SECOND = 1
_MAXRSS_A_MIB = 2**20 if sys.platform == "darwin" else 2**10
_POLLIN = int(zmq.POLLIN)


class Node:
    """What `stage` sends passes through `convert`, and `sink` sees it too.

    A stopped node serves its consumers for up to `linger_s` more.
    """

    def __init__(
        self,
        name: str,
        role: str,
        stage: Stage,
        inputs: Sequence[Input],
        producer: Producer | None = None,
        sink: Stage | None = None,
        linger_s: float = 0.0,
        convert: Callable[[Message], Message] | None = None,
    ) -> None:
        self.health = Health(name=name, role=role)
        self.stopping = False
        self.process_share = 1.0
        """How much of its process's CPU time is counted as this node's."""
        self._stage, self._inputs, self._producer, self._sink = stage, inputs, producer, sink
        self._linger_s, self._convert = linger_s, convert
        self._origins = range(len(inputs))
        self._ended: dict[int, int] = {}
        """For each passage that has ended upstream and is not yet released, where our log stood then."""
        self._silent: set[int] = set()
        self._progress: collections.deque[tuple[float, int, float]] = collections.deque(maxlen=_RATE_BEATS)
        self._last_scan_s: float | None = None
        self._next_beat_s = self._next_poll_s = 0.0
        self._flowing = self._started = False
        self._bad = 0
        self._complained_s = -1e9

    def stop(self, linger_s: float = 0.0) -> None:
        """Make `run` return soon. Safe from a signal handler or another thread."""
        self._linger_s = max(self._linger_s, linger_s)
        self.stopping = True

    def run(self) -> bool:
        """True if the inputs ended and all was delivered, False if the node was stopped."""
        while not self.is_over():
            self.step()
        finished = not self.stopping
        self._origins, self._flowing = range(0), False
        self._send(self._stage.close(), time.time_ns())
        self._beat(time.monotonic())
        if producer := self._producer:
            if finished:
                producer.finish()
            while not (self.stopping or producer.delivered):
                self.step()
            finished = producer.delivered
            deadline_s = time.monotonic() + self._linger_s
            while not finished and producer.settled < producer.log.end and time.monotonic() < deadline_s:
                self.step()
        if self._sink:
            self._sink.close()
        for source in self._inputs:
            source.close(finished)
        return finished

    def is_over(self) -> bool:
        """Whether the inputs have ended.

        One that may come back is still read while other sources feed the line.
        """
        if self.stopping:
            return True
        exhausted, producer = all(source.exhausted for source in self._inputs), self._producer
        if not (producer and (exhausted or producer.finished)):
            return exhausted
        if not exhausted:
            producer.reopen()
            return False
        if not any(source.may_return for source in self._inputs):
            return True
        if not producer.finished:
            self._send(self._stage.close(), time.time_ns())
            producer.finish()
        return producer.delivered

    def step(self) -> None:
        """Wait for one thing to happen, or for the next beat, and deal with it."""
        now_s = time.monotonic()
        congested = self._producer is not None and self._producer.congested
        if self._flowing and now_s < self._next_poll_s and (not congested or self._inputs[0].live):
            self._receive(0, None)
            self.end_burst()
            return
        gathers = len(self._origins) > _MANY_INPUTS
        self._poll(now_s, congested, wait=True, bundle=gathers)
        self.end_burst()
        if gathers and (rest_s := now_s + _GATHER_S - time.monotonic()) > 0:
            time.sleep(rest_s)

    def take_turn(self) -> None:
        """Deal with what has come, and wait for nothing. The answers wait for `end_burst`."""
        producer = self._producer
        for _ in range(_POLLS_A_TURN):
            if not self._poll(
                time.monotonic(), bool(producer and producer.congested), wait=False, bundle=True
            ):
                break

    def end_burst(self) -> None:
        """Let the stage follow up. A bundle waits for that and takes it along, which saves a send."""
        if more := self._stage.follow_up(now_ns := time.time_ns()):
            self._send(more, now_ns)
        if self._producer and self._producer.bundling:
            self._producer.send_bundle()
        self._stage.tick(time.time_ns())

    def _poll(self, now_s: float, congested: bool, *, wait: bool, bundle: bool) -> bool:
        """True if a socket had something, so that more may be waiting there."""
        if not self._started and (self._producer is None or self._producer.attended):
            self._started = True
            for source in self._inputs:
                source.start()
        if now_s >= self._next_beat_s:
            self._beat(now_s)
        self._next_poll_s = now_s + _POLL_S
        wait_s, lead_s = (self._next_beat_s - now_s, FLOW_S / 2) if wait else (0.0, 0.0)
        origins: dict[Any, int] = {self._producer.socket: -1} if self._producer else {}
        timed = []
        for origin in self._origins:
            source = self._inputs[origin]
            if source.live or not congested:
                for waitable in source.waitables():
                    origins[waitable] = origin
                if (due_ns := source.due_ns()) is not None:
                    # ZeroMQ waits in whole milliseconds, so the input sleeps the rest of the way itself.
                    wait_s = min(wait_s, early_s := (due_ns - time.time_ns()) / 1e9 - lead_s)
                    timed += [origin] * (early_s <= 0)
                elif self._flowing:
                    wait_s = 0
        ready = zmq.zmq_poll([(waitable, _POLLIN) for waitable in origins], max(math.ceil(wait_s * 1000), 0))
        if self._producer:
            self._producer.bundling = bundle
        send_by_s = time.monotonic() + _GATHER_S
        for waitable, _ in ready:
            if bundle and self._producer and time.monotonic() > send_by_s:
                # When many coils end at once, the next node need not wait for the last of them.
                self._producer.send_bundle()
                self._producer.bundling, send_by_s = True, time.monotonic() + _GATHER_S
            if origins[waitable] < 0:
                self._serve()
                self._next_poll_s = 0  # more requests may be waiting
            else:
                self._receive(origins[waitable], waitable)
        for origin in timed:
            self._receive(origin, None)
        return bool(ready)

    def _receive(self, origin: int, ready: Any) -> None:
        source = self._inputs[origin]
        self._flowing = False
        try:
            messages = source.receive(ready)
        except WireError as error:
            self._complain(error)
            return
        now_ns = time.time_ns()
        for message in messages:
            self._handle(message, now_ns, origin)
        if source.alarms_changed:
            source.alarms_changed = False
            self._survey()
        if messages and len(self._origins) == 1:
            self._flowing = source.flows and type(messages[-1]) is not CoilEnd

    def _handle(self, message: Message, now_ns: int, origin: int) -> None:
        try:
            self._send(self._stage.handle(message, now_ns, origin), now_ns)
        except BrokenPipeError:
            raise
        except Exception as error:
            # Dying would not help: after the restart the same message would come again.
            self._complain(error)
        if type(message) is CoilEnd:
            self._ended[message.passage] = self._producer.log.end if self._producer else 0
            self._release()

    def _send(self, messages: Sequence[Message], now_ns: int) -> None:
        for message in map(self._convert, messages) if self._convert else messages:
            if self._producer:
                self._producer.append(message)
            if self._sink:
                self._sink.handle(message, now_ns)

    def _serve(self) -> None:
        assert self._producer
        try:
            self._producer.serve(self._control)
        except WireError as error:
            self._complain(error)
        self._release()

    def _control(self, request: Control) -> Reply:
        now_ns = time.time_ns()
        reply, messages = self._stage.control(request, now_ns)
        self._send(messages, now_ns)
        return reply

    def _release(self) -> None:
        settled = self._producer.settled if self._producer else 0
        for passage, end in list(self._ended.items()):
            if end <= settled and not self._stage.holds(passage):
                del self._ended[passage]
                for source in self._inputs:
                    source.release(passage)

    def _beat(self, now_s: float) -> None:
        self._next_beat_s = now_s + BEAT_S
        producer = self._producer
        health = Health(name=self.health.name, role=self.health.role, pid=os.getpid(), bad=self._bad)
        self._stage.tick(time.time_ns())
        self._send(self._stage.beat(time.time_ns()), time.time_ns())
        self._stage.report(health)
        if producer:
            producer.report(health)
        self._measure(health, now_s)
        self._release()
        for origin, source in enumerate(self._inputs):
            reading = origin in self._origins and (source.live or not (producer and producer.congested))
            source.beat(health, reading, time.time_ns())
            if not source.silent:
                self._silent.discard(origin)
            elif origin not in self._silent:
                self._silent.add(origin)
                self._handle(Silence(), time.time_ns(), origin)
        self.health = health
        self._survey()
        if producer:
            producer.beat(live=any(source.live for source in self._inputs))

    def _survey(self) -> None:
        producer, nodes = self._producer, {self.health.name: self.health}
        for node in [
            *(node for source in self._inputs for node in source.nodes()),
            *(producer.consumers() if producer else ()),
        ]:
            if node.name not in nodes or (nodes[node.name].silent and not node.silent):
                nodes[node.name] = node
        if producer:
            producer.survey(list(nodes.values()))
        for stage in filter(None, (self._stage, self._sink)):
            stage.survey(list(nodes.values()))

    def _measure(self, health: Health, now_s: float) -> None:
        if health.scans != self.health.scans:
            self._last_scan_s = now_s
        if self._last_scan_s is not None:
            health.idle_s = round(now_s - self._last_scan_s, 2)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        cpu_s = (usage.ru_utime + usage.ru_stime) * self.process_share
        health.peak_memory_mib = round(usage.ru_maxrss / _MAXRSS_A_MIB, 1)
        if self._progress:
            then_s, scans, then_cpu_s = self._progress[0]
            health.cpu_percent = round(100 * (cpu_s - then_cpu_s) / (now_s - then_s), 1)
            health.rate_hz = round((health.scans - scans) / (now_s - then_s), 1)
        self._progress.append((now_s, health.scans, cpu_s))

    def _complain(self, error: Exception) -> None:
        self._bad += 1
        if time.monotonic() - self._complained_s >= 1 / _COMPLAINTS_A_SECOND:
            self._complained_s = time.monotonic()
            cause = error if isinstance(error, ValueError) else repr(error)
            log.warning("%s: bad message %d ignored: %s", self.health.name, self._bad, cause)
