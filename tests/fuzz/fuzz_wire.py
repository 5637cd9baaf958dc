"""python tests/fuzz/fuzz_wire.py -max_total_time=60   (needs atheris)"""

import contextlib
import logging
import struct
import sys

import atheris

with atheris.instrument_imports(include=["coilscan.stream"]):
    from coilscan.stream.stages.intake import Intake
    from coilscan.stream.wire.codec import decode, encode
    from coilscan.stream.wire.messages import CoilStart, Control, WireError

JSON_OPENINGS = [b"", b'{"width":2', b'{"scans":5', b'{"position":1', b'{"command":"next"', b'{"events":[]']


def frames(data):
    """Raw bytes seldom get past the header, so each part is also tried as the body of a sound one."""
    for part in data.split(b"\xfe\xfe"):
        yield part
        if len(part) > 1:
            body = JSON_OPENINGS[part[1] % len(JSON_OPENINGS)] + part[2:]
            yield struct.pack("<2sBBIQQ", b"CS", 1, part[0] % 12, len(body), 0, 1) + body


def receive(data):
    intake = Intake("fuzz")
    intake.handle(CoilStart(passage=1, width=2), 0)
    for frame in frames(data):
        with contextlib.suppress(WireError):
            for _, message in decode(frame):
                sent = (
                    intake.control(message, 0)[1]
                    if isinstance(message, Control)
                    else intake.handle(message, 0)
                )
                for onward in sent:
                    decode(encode(onward))


if __name__ == "__main__":
    logging.disable()
    atheris.Setup(sys.argv, receive)
    atheris.Fuzz()
