"""Subscribes to tags on the plant's OPC UA server.

A subscription sends only changes, so a quiet server looks like a steady line. We therefore ask the server
for its state every second, and a value counts only while it answers.
"""

import asyncio
import contextlib
import logging
import socket
import threading
from pathlib import Path
from typing import Any

from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.crypto.uacrypto import CertProperties
from cryptography import x509

from coilscan.stream.errors import InputError
from coilscan.stream.sources.plant.input_values import Reading, Readings
from coilscan.stream.sources.plant.length_units import OPCUA_UNITS, UNITS
from coilscan.stream.sources.plant.mapping import Server, Signal

_PUBLISH_MS = 50
_QUEUED_VALUES = 16  # or a value that lasts less than a publishing interval would be missed
_ANSWER_S = 3.0
_ASK_EVERY_S = 1.0
_RETRY_S = 0.5
_SESSION_MS = 30_000  # a PLC has few sessions, and must soon forget that of a killed source
_FAREWELL_S = 0.3


class OpcUaClient:
    def __init__(self, server: Server, tags: dict[str, Signal], readings: Readings) -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # it logs each retry with a traceback
        self._server, self._tags, self._readings = server, tags, readings
        self._password = server.password
        self._names: dict[Any, list[str]] = {}
        """By node id. One tag may have several roles."""
        self._units: dict[str, str | None] = {}
        self._heard: set[Any] = set()
        self._ended: str | None = None
        try:
            asyncio.run(self._client())
        except (ValueError, TypeError, IndexError, x509.ExtensionNotFound):
            raise InputError(
                "[inputs] opcua: certificate must have a URI, key must have no password, and trust must be "
                "the server's certificate"
            ) from None
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._run_loop, name="opcua input", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_FAREWELL_S)

    def datachange_notification(self, node: Any, value: Any, data: Any) -> None:
        """Called by the library."""
        status = data.monitored_item.Value.StatusCode
        fault = None if status.is_good() else f"its quality is {status.name}"
        value = value.Text if isinstance(value, ua.LocalizedText) else value
        if isinstance(value, float) and data.monitored_item.Value.Value.VariantType == ua.VariantType.Float:
            value = float(f"{value:.7g}")  # a PLC's 0.8 must not become 0.800000011920929
        old = node.nodeid not in self._heard
        (self._heard.discard if fault else self._heard.add)(node.nodeid)
        names = self._names[node.nodeid]
        self._readings.put({name: Reading(value, fault, self._units.get(name), old) for name in names})

    def status_change_notification(self, notification: Any) -> None:
        """Called by the library."""
        self._ended = f"it ended our subscription ({notification.Status.name})"

    async def _client(self) -> Any:
        server = self._server
        client = Client(server.url, timeout=_ANSWER_S)
        client.name = client.description = "coilscan"
        client.application_uri, client.session_timeout = f"urn:coilscan:{socket.gethostname()}", _SESSION_MS
        if server.user:
            client.set_user(server.user)
            client.set_password(self._password or "")
        if server.certificate and server.key and server.trust:
            certificate, key, trust = map(_credential, (server.certificate, server.key, server.trust))
            await client.set_security(
                SecurityPolicyBasic256Sha256, certificate, key, server_certificate=trust
            )
            ours = x509.load_der_x509_certificate(client.security_policy.host_certificate)
            names = ours.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        return client

    def _run_loop(self) -> None:
        """The runner ends the library's own tasks, and closes the loop."""
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_until_complete(self._task)

    async def _run(self) -> None:
        with contextlib.suppress(asyncio.CancelledError):
            while True:
                await self._follow()
                await asyncio.sleep(_RETRY_S)

    async def _follow(self) -> None:
        client = None
        try:
            client = await self._client()
            await client.connect()
            self._names, self._heard, self._ended = {}, set(), None
            subscription = await client.create_subscription(_PUBLISH_MS, self)
            self._readings.set_link("opcua", None)
            missing = set(self._tags)
            while not self._ended:
                # A PLC that has just started may not have its tags yet.
                missing = await self._subscribe(client, subscription, missing)
                await asyncio.sleep(_ASK_EVERY_S)
                if (state := await client.nodes.server_state.read_value()) != ua.ServerState.Running:
                    self._ended = f"its state is {ua.ServerState(state).name}"
            raise ConnectionError(self._ended)
        except Exception as error:  # the library raises many kinds, and none may end the retries
            cause = getattr(error, "strerror", None) or str(error) or "it does not answer"
            self._readings.set_link("opcua", f"cannot read the OPC UA server at {self._server.url}: {cause}")
        finally:
            if client:
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(client.disconnect(), _ANSWER_S)
                client.disconnect_socket()

    async def _subscribe(self, client: Any, subscription: Any, names: set[str]) -> set[str]:
        """Returns those that the server refuses."""
        refused, nodes = set(), []
        for name in sorted(names):
            try:
                node = await self._node(client, self._tags[name].tag or "")
                await node.read_browse_name()
            except (ua.UaError, ValueError) as error:
                refused.add(name)
                self._readings.put({name: Reading(fault=f"the server refuses it: {error}")})
                continue
            if name in UNITS and not self._tags[name].unit:
                self._units[name] = await _unit(node)
            if node.nodeid not in self._names:
                nodes.append(node)
            self._names.setdefault(node.nodeid, []).append(name)
        # One request for all, so that an id and its product arrive together.
        results = await subscription.subscribe_data_change(nodes, queuesize=_QUEUED_VALUES) if nodes else []
        for node, result in zip(nodes, results, strict=True):
            if isinstance(result, ua.StatusCode):
                failed = self._names.pop(node.nodeid)
                self._readings.put(
                    dict.fromkeys(failed, Reading(fault=f"the server refuses it: {result.name}"))
                )
                refused.update(failed)
        return refused

    async def _node(self, client: Any, tag: str) -> Any:
        if tag.startswith("nsu="):  # a namespace's number may change when the PLC is programmed again
            uri, _, identifier = tag.removeprefix("nsu=").partition(";")
            namespaces = await client.get_namespace_array()
            if uri not in namespaces:
                raise ValueError(f"it has no namespace {uri}")
            tag = f"ns={namespaces.index(uri)};{identifier}"
        return client.get_node(tag)


def _credential(path: Path) -> Any:
    """Tells PEM from DER by the content.

    The library goes by the file's name, and would take a PEM line.key for DER.
    """
    content = path.read_bytes()
    return CertProperties(content, "pem" if b"-----BEGIN" in content else "der")


async def _unit(node: Any) -> str | None:
    try:
        unit = await (await node.get_child("0:EngineeringUnits")).read_value()
        return OPCUA_UNITS.get(unit.UnitId) or str(unit.DisplayName.Text)
    except (ua.UaError, AttributeError):
        return None
