"""A simulated PLC, with an emulated scanner on the same line: python -m coilscan.simulators.plc

The PLC is an OPC UA server on loopback. Before each coil it sets the coil's id, product and thickness, and
the line's speed. It needs the `opcua` extra.
"""

import argparse
import asyncio
import contextlib
import importlib.util
import itertools
import logging
import tempfile
import threading
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from coilscan.simulators.coil import simulate_coil
from coilscan.simulators.mp150 import HOST, SCANNER_PORT, Emulator, Mp150, scene_options

PLC_PORT = 4841
NAMESPACE = "urn:coilscan:simulated-plc"
TAGS: dict[str, Any] = {"CoilId": "", "Product": "", "Thickness": 0.0, "Speed": 0.0, "StripPresent": False}
_METRES_A_MINUTE = 0x3258  # the UNECE code 2X, as an OPC UA unit id
_PRODUCTS = (("DC04", 0.8, (130.0, 180.0)), ("S235", 2.0, (160.0, 230.0)))
"""Name, thickness in mm, and the range of the strip's °C. Some of each lies outside its limits."""

_CONFIG = """\
[inputs]
opcua = {{ url = "{url}" }}
coil = {{ tag = "ns=2;s=CoilId" }}
product = {{ tag = "ns=2;s=Product" }}
speed = {{ tag = "ns=2;s=Speed" }}
attributes.thickness = {{ tag = "ns=2;s=Thickness" }}

[products.DC04.limits.mean]
low = 130
high = 170

[products.S235.limits.mean]
low = 160
high = 220
"""


class Plc:
    """Serves `TAGS` as ns=2;s=NAME while the `with` block lasts. `Speed` is in m/min.

    With a `certificate` and its `key`, it takes only encrypted connections.
    """

    def __init__(
        self, port: int = PLC_PORT, certificate: Path | None = None, key: Path | None = None
    ) -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)
        self.url = f"opc.tcp://{HOST}:{port}"
        self._nodes: dict[str, Any] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run_loop, name="plc", daemon=True)
        self._thread.start()
        self._call(self._build(certificate, key))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def start(self) -> None:
        self._call(self._server.start())

    def stop(self) -> None:
        """Ends every connection. The tags keep their values for the next `start`."""
        self._call(self._server.stop())

    def set(self, **values: str | float | bool | None) -> None:
        """None gives a tag a bad quality."""
        self._call(self._write(values))

    def _run_loop(self) -> None:
        """The runner ends the sessions that the server keeps for vanished clients, and closes the loop."""
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _build(self, certificate: Path | None, key: Path | None) -> None:
        from asyncua import Server, ua

        server = self._server = Server()
        await server.init()
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if certificate and key:
            await server.load_certificate(certificate)
            await server.load_private_key(key)
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        namespace = await server.register_namespace(NAMESPACE)
        for name, value in TAGS.items():
            names = ua.NodeId(name, namespace), ua.QualifiedName(name, namespace)
            self._nodes[name] = await server.nodes.objects.add_variable(*names, value)
        unit = ua.EUInformation(UnitId=_METRES_A_MINUTE, DisplayName=ua.LocalizedText("m/min"))
        await self._nodes["Speed"].add_property(
            ua.NodeId("Speed.Unit", namespace), "0:EngineeringUnits", unit
        )

    async def _write(self, values: dict[str, str | float | bool | None]) -> None:
        from asyncua import ua

        for name, value in values.items():
            data = ua.DataValue(ua.Variant(), ua.StatusCode(ua.StatusCodes.BadSensorFailure))
            if value is not None:
                data = ua.DataValue(ua.Variant(type(TAGS[name])(value)))
            await self._server.write_attribute_value(self._nodes[name].nodeid, data)


def _coils(plc: Plc, scans: int) -> Iterator[NDArray[Any]]:
    """The scanner asks for each coil as the tail of the last one leaves its view."""
    speeds = np.random.default_rng(0)
    for number in itertools.count():
        product, thickness, temperatures = _PRODUCTS[number % len(_PRODUCTS)]
        options = scene_options(scans=scans, temperatures=temperatures, preset="clean")
        image = simulate_coil(options, number).image
        speed = int(speeds.integers(60, 180))
        plc.set(CoilId=str(4711 + number), Product=product, Thickness=thickness, Speed=speed)
        yield image


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m coilscan.simulators.plc",
        description="Simulate a line's PLC and its scanner on loopback. Ctrl-C ends it.",
    )
    parser.add_argument("--port", type=int, default=PLC_PORT, help=f"of the PLC (default: {PLC_PORT})")
    parser.add_argument("--scanner-port", type=int, default=SCANNER_PORT, help=f"(default: {SCANNER_PORT})")
    parser.add_argument("--scans", type=int, default=2000, help="lines in a coil (default: 2000)")
    args = parser.parse_args()
    if importlib.util.find_spec("asyncua") is None:
        parser.exit(2, f"{parser.prog}: it needs an extra: pip install 'coilscan[opcua]'\n")
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        try:
            plc = stack.enter_context(Plc(args.port))
            coils = _coils(plc, args.scans)
            scene = itertools.chain([next(coils)], coils)  # the tags have values before the scanner is asked
            emulator = Emulator(Mp150(scene, floor_lines=300, speed=1, remember=False), args.scanner_port)
        except (ValueError, OSError, OverflowError) as error:
            parser.exit(2, f"{parser.prog}: {error}\n")
        config = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="coilscan-plc-"))) / "line.toml"
        config.write_text(_CONFIG.format(url=plc.url))
        print(
            f"Simulating a PLC and a scanner. Try: coilscan run {emulator.url} --config {config}", flush=True
        )
        emulator.serve()


if __name__ == "__main__":
    main()
