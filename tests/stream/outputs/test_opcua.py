import asyncio
import json

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from coilscan.stream.outputs.opcua import NAMESPACE
from coilscan.stream.wire.addresses import free_port
from support.lines import PATIENCE_S, wait_until
from support.plant import ScorerLog, certificate, listening


async def eventually(client, path, expected):
    """`expected` is a value, or the name of a bad status."""
    node = client.get_node(ua.NodeId(path, await client.get_namespace_index(NAMESPACE)))
    async with asyncio.timeout(PATIENCE_S):
        while True:
            data = await node.read_data_value(raise_on_bad_status=False)
            if (data.Value.Value if data.StatusCode.is_good() else data.StatusCode.name) == expected:
                return node
            await asyncio.sleep(0.01)


class Listener(list):
    def event_notification(self, event):
        self.append(event)


def test_a_client_sees_current_values_bad_statuses_and_every_event():
    async def watch(log):
        async with Client(f"opc.tcp://127.0.0.1:{port}") as client:
            heard, space = Listener(), await client.get_namespace_index(NAMESPACE)
            subscription = await client.create_subscription(50, heard)
            await subscription.subscribe_events(
                evtypes=client.get_node(ua.NodeId("CoilscanEventType", space))
            )
            log.start("A")
            log.tell("score", ssr=1)
            log.tell("alarm", name="hot")
            log.tell("segment", start=0, stop=90, mean=151.5)
            await eventually(client, "Scanners/a%2Fb/Segment/Mean", 151.5)
            await eventually(client, "Scanners/a%2Fb/Alarms", ["hot"])
            ssr = await eventually(client, "Scanners/a%2Fb/SSR", 1.0)
            assert ssr == await client.nodes.objects.get_child(
                [ua.QualifiedName(name, space) for name in ("Scanners", "a/b", "SSR")]
            )
            with pytest.raises(ua.uaerrors.BadNotWritable):
                await ssr.write_value(0.5)

            log.end(ssr=0.9)
            log.start("B")
            await eventually(client, "Scanners/a%2Fb/Coil", "B")
            assert (await ssr.read_data_value(raise_on_bad_status=False)).StatusCode.name == "BadNoData"
            await eventually(client, "Scanners/a%2Fb/LastCoil/SSR", 0.9)
            await eventually(client, "Line/AlarmActive", False)

            log.set_source(silent=True)
            await eventually(client, "Line/State", "stalled")
            for path in "Line/AlarmActive", "Scanners/a%2Fb/Coil":
                await eventually(client, path, "BadNoCommunication")

            log.end()
            log.finish()
            await eventually(client, "Line/State", "offline")
            await asyncio.to_thread(wait_until, lambda: len(heard) == 5, "the last event")
            return heard

    port = free_port()
    with ScorerLog("a/b") as log, log.outputs("--opcua-port", port) as node:
        wait_until(lambda: listening(port))
        heard = asyncio.run(watch(log))
        node.finish()
    assert [event.Kind for event in heard] == ["alarm", "segment", "alarm_cleared", "coil_end", "coil_end"]
    assert (heard[0].Name, heard[0].Coil, heard[0].Severity) == ("hot", "A", 800)
    assert heard[0].Message.Text == "ALARM hot: 201, limit 200"
    assert json.loads(heard[1].Json)["mean"] == 151.5


def test_with_certificates_only_listed_clients_get_in(tmp_path):
    async def read(name=None):
        client = Client(f"opc.tcp://127.0.0.1:{port}")
        if name:
            client.application_uri = f"urn:{name}"
            await client.set_security(SecurityPolicyBasic256Sha256, *map(str, pairs[name]))
        async with client:
            await eventually(client, "Line/State", "online")

    pairs = {name: certificate(tmp_path, name) for name in ("server", "scada", "stranger")}
    (clients := tmp_path / "clients").mkdir()
    (clients / "notes.txt").write_text("no certificate")
    (clients / "scada.pem").write_bytes(pairs["scada"][0].read_bytes())
    port = free_port()
    flags = [
        "--opcua-cert",
        pairs["server"][0],
        "--opcua-key",
        pairs["server"][1],
        "--opcua-clients",
        clients,
    ]
    with ScorerLog() as log, log.outputs("--opcua-port", port, *flags) as node:
        wait_until(lambda: listening(port))
        asyncio.run(read("scada"))
        (clients / "scada.pem").rename(tmp_path / "revoked")
        for name in None, "stranger", "scada":
            with pytest.raises(ua.UaError):
                asyncio.run(read(name))
        node.process.terminate()
        node.finish()
