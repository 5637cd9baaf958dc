"""Send one simulated coil to coilscan with nothing but pyzmq and docs/wire.md.

python foreign_feed.py tcp://127.0.0.1:5570 &
coilscan run tcp://127.0.0.1:5570
"""

import json
import random
import secrets
import struct
import sys
import time

import zmq

WIDTH, SCANS, STEP_AT, RATE_HZ = 64, 1200, 600, 1000
START, SCAN, END = 1, 2, 3
UINT16 = 2


def record(kind: int, passage: int, body: bytes) -> bytes:
    return struct.pack("<2sBBIQQ", b"CS", 1, kind, len(body), 0, passage) + body


def main(address: str) -> None:
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger = 5000
        socket.bind(address)
        socket.recv()  # XPUB tells of each subscriber; what is sent before that is lost
        passage = secrets.randbits(63)
        start = {"coil": "foreign-1", "width": WIDTH, "scale": 0.1}
        socket.send(record(START, passage, json.dumps(start).encode()))
        noise = random.Random(1)
        for index in range(SCANS):
            celsius = 150 if index < STEP_AT else 160
            pixels = [round(noise.gauss(celsius, 0.5) * 10) for _ in range(WIDTH)]
            head = struct.pack("<QIHBB", index, 1, WIDTH, UINT16, 0)
            socket.send(record(SCAN, passage, head + struct.pack(f"<q{WIDTH}H", time.time_ns(), *pixels)))
            time.sleep(1 / RATE_HZ)
        socket.send(record(END, passage, json.dumps({"scans": SCANS}).encode()))


if __name__ == "__main__":
    main(sys.argv[1])
