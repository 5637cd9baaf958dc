import asyncio
import contextlib
import time

import pytest
from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole

from coilscan.simulators.plc import Plc
from coilscan.stream.sources.plant.input_values import Readings
from coilscan.stream.sources.plant.mapping import Inputs, Server, Signal
from coilscan.stream.sources.plant.opcua_client import OpcUaClient
from coilscan.stream.wire.addresses import free_port
from support.lines import wait_until
from support.plant import certificate

PASSWORD = "Walzstraße 2"


class GuardedPlc(Plc):
    async def _build(self, *files):
        await super()._build(*files)
        self._server.set_identity_tokens([ua.UserNameIdentityToken])
        self._server.iserver.set_user_manager(self)

    def get_user(self, _server, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("line", PASSWORD) else None


def wait_for(server, words):
    """Until the id, or the reason why there is none, has these words in it. Returns it."""
    inputs = Inputs(opcua=server, coil=Signal(tag="ns=2;s=CoilId"))
    readings = Readings(inputs, speed_timeout_s=10)

    def shown():
        (coil,) = readings.listing(time.time_ns())
        return words in (text := coil["fault"] or coil["value"]) and text

    with contextlib.closing(OpcUaClient(server, inputs.signals, readings)):
        return wait_until(shown, words, patience_s=60)


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_plc_with_a_login_is_read_with_the_right_password_only(tmp_path, encrypted):
    theirs = certificate(tmp_path, "plc") if encrypted else ()
    files = (*certificate(tmp_path, "line"), theirs[0]) if encrypted else ()
    (right := tmp_path / "right").write_text(f"{PASSWORD}\r\n", "utf-8-sig")
    (wrong := tmp_path / "wrong").write_text("guess")
    with GuardedPlc(free_port(), *theirs) as plc:
        plc.set(CoilId="4711")
        wait_for(Server(plc.url, "line", right, *files), "4711")
        assert "guess" not in wait_for(Server(plc.url, "line", wrong, *files), "BadUserAccessDenied")
        wait_for(Server(plc.url, None, None, *files), "BadIdentityTokenRejected")


def test_no_event_loop_is_left_open(monkeypatch):
    loops, make = [], asyncio.new_event_loop
    monkeypatch.setattr(asyncio, "new_event_loop", lambda: loops.append(make()) or loops[-1])
    with Plc(free_port()) as plc:
        plc.set(CoilId="4711")
        wait_for(Server(plc.url), "4711")
    assert len(loops) == 2
    wait_until(lambda: all(loop.is_closed() for loop in loops))
