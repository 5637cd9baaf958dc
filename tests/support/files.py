"""One small coil, and ways to save and read tables."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from coilscan.stream.errors import InputError
from coilscan.stream.store.files import read_coil
from coilscan.stream.store.options import ReadOptions
from coilscan.stream.store.tables import grid

FILES = Path(__file__).parents[1] / "data" / "files"
PLAIN = np.loadtxt(FILES / "plain.csv", delimiter=",")


def table(values, separator=",", spell=str):
    return "".join(separator.join(map(spell, row)) + "\n" for row in np.asarray(values).tolist())


def save(folder, content, name="coil.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def _outcome(path, options):
    try:
        return read_coil(path, options)
    except InputError as error:
        return error


def read(path, **options):
    """Reads a file as a small one and as a large one is read. Both ways must agree, on a refusal too."""
    with mock.patch.object(grid, "SMALL_BYTES", grid.LARGE_BYTES):
        small = _outcome(path, ReadOptions(**options))
    with mock.patch.object(grid, "LARGE_BYTES", 0):
        large = _outcome(path, ReadOptions(**options))
    if isinstance(small, InputError) or isinstance(large, InputError):
        assert str(small) == str(large), (small, large)
        raise small
    assert small.samples.tobytes() == large.samples.tobytes()
    assert small.notes == large.notes
    np.testing.assert_array_equal(small.times_ns, large.times_ns)
    np.testing.assert_array_equal(small.distance, large.distance)
    return small


def refused(path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    message = str(caught.value)
    assert message.startswith(str(path)) and message.isprintable()
    return message.removeprefix(f"{path}: ")


def same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected, float), strict=True)
