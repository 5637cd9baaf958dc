"""python tests/fuzz/fuzz_recording.py -max_total_time=60   (needs atheris)

An input is a list of edits to a sound file, as raw bytes would never get past the first check. The checksums
are then put right, so that what lies behind them is reached too. The result is read, played and continued.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["coilscan.stream"]):
    from coilscan.stream.errors import InputError
    from coilscan.stream.sources.playback import all_at_once, coil_start
    from coilscan.stream.store.recordings.reading import read_recording, read_summary
    from coilscan.stream.store.recordings.writing import NotOurs, Writer
    from coilscan.stream.wire.codec import decode, encode
    from coilscan.stream.wire.messages import CoilStart

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.recordings import chunks_of, with_right_checksums

SOUND = (Path(__file__).parents[1] / "data" / "recording-format-1.mcap").read_bytes()
CHUNKS = list(chunks_of(SOUND))


def edited(data):
    edits, file = atheris.FuzzedDataProvider(data), bytearray(SOUND)
    length = edits.ConsumeIntInRange(0, 2 * len(SOUND))
    while edits.remaining_bytes():
        start, stop = edits.PickValueInList(CHUNKS)
        at = edits.ConsumeIntInRange(start - 32, min(stop, start + 1500))
        patch = edits.ConsumeBytes(edits.ConsumeIntInRange(1, 12))
        file[at : at + len(patch)] = patch
    return with_right_checksums(file[: 2 * len(SOUND) - length])


def open_file(data):
    path.write_bytes(edited(data))
    with contextlib.suppress(InputError):
        read_summary(path)
        coil = read_recording(path).coil
        if len(coil.samples) < 10_000:
            for message in all_at_once(coil, coil_start(coil)):
                decode(encode(message))
    with contextlib.suppress(NotOurs), Writer(path, CoilStart(width=16)) as writer:
        writer.finish()
        assert read_summary(path).finished


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzz.mcap")
        atheris.Setup(sys.argv, open_file)
        atheris.Fuzz()
