"""The life of a node's process: on its own, or under the supervisor."""

import gc
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from coilscan.stream.config import Config
from coilscan.stream.line.roles import ESSENTIAL, FINISHED_BADLY, STOPPED_BADLY, Runnable, role
from coilscan.stream.line.signals import on_stop_signal
from coilscan.stream.stages.node_group import NodeGroup
from coilscan.stream.stages.priority import go_first
from coilscan.stream.wire.options import Network
from coilscan.stream.wire.sockets import Sockets

log = logging.getLogger(__name__)

_GRACE_S = 1.5
_OBJECTS_A_COLLECTION = 700  # few enough that no scan waits long


def run_alone(name: str, config: Config, words: Sequence[str]) -> int:
    _, failed = _run(name, [(config, words)], prints=name == "scorer")
    return int(failed)


def run_supervised(name: str, all_keys: Callable[[], Mapping[str, Any]]) -> int:
    """Each node's config and words come on standard input, out of other users' sight."""
    orders = []
    for order in json.loads(sys.stdin.readline()):
        path = Path(order["path"]) if order["path"] else None
        orders.append((Config(order["flags"], order["file"], path, all_keys), order["words"]))
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    finished, failed = _run(name, orders, prints=False)
    if failed:
        return FINISHED_BADLY if finished else STOPPED_BADLY
    return 0 if finished else 128 + signal.SIGTERM


def _run(name: str, orders: Sequence[tuple[Config, Sequence[str]]], prints: bool) -> tuple[bool, bool]:
    """Whether the nodes came to their end, and whether they failed at their job."""
    if name in ESSENTIAL:
        go_first()
    with Sockets(orders[0][0].get(Network)) as sockets:
        nodes = [role(name).build(config, sockets, words) for config, words in orders]
        node: Runnable = nodes[0] if len(nodes) == 1 else NodeGroup(nodes)
        on_stop_signal(lambda: _stop(node, prints))
        gc.freeze()  # a full collection of all that was imported would stall a scan for tens of milliseconds
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        finished = node.run()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # another one while Python exits would hide the status
    failure = getattr(role(name), "failure", None)
    if cause := failure and failure(node):
        log.error("%s", cause)
    return finished, bool(cause)


def _stop(node: Runnable, prints: bool) -> None:
    node.stop()
    if prints:  # it may be stuck writing to a full pipe, and it has nothing to save
        time.sleep(_GRACE_S)
        os._exit(0)


def _stop_when_orphaned() -> None:
    """Standard input ends if the supervisor is gone."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_S)
    os._exit(1)
