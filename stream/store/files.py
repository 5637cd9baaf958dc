"""Finds, reads and writes coils, in the format that a file's suffix names."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from coilscan.stream.errors import InputError
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.disk import reading, replacing
from coilscan.stream.store.marks import MARKS_SUFFIX
from coilscan.stream.store.options import ReadOptions
from coilscan.stream.text import printable

SUFFIXES = (".npy", ".npz", ".csv")
_DEFAULTS = ReadOptions()


def read_coil(path: str | Path, options: ReadOptions = _DEFAULTS) -> Coil:
    path = Path(path)
    with reading(path):
        try:
            if path.suffix == ".npy":
                samples = np.load(path, mmap_mode="r", allow_pickle=False)
            elif path.suffix == ".npz":
                with np.load(path, allow_pickle=False) as arrays:
                    samples = arrays[options.sheet or arrays.files[0]]
            else:
                samples = np.loadtxt(path, delimiter=",", ndmin=2)
        except ValueError as error:
            raise InputError(str(error)) from None
    samples = np.asarray(samples).reshape(len(samples), -1)
    return Coil(path.stem, samples.T if options.transpose else samples, no_reading=options.no_reading)


def find_coils(paths: Iterable[str | Path]) -> list[Path]:
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(printable(f"{path}: no such file or folder"))
        inside = sorted(p for p in path.iterdir() if p.suffix in SUFFIXES) if path.is_dir() else [path]
        found += [p for p in inside if not p.name.endswith(MARKS_SUFFIX)]
    return found


def describe(coil: Coil) -> str:
    scans, pixels = coil.samples.shape
    return printable("; ".join([f"{coil.id}: {scans:,} scans × {pixels:,} pixels", *coil.notes]))


def write_coil(coil: Coil, path: str | Path) -> None:
    path = Path(path)
    plain = (coil.scale, coil.offset, coil.no_reading, coil.gaps) == (1, 0, None, ())
    values = coil.samples if plain else coil.celsius()
    with replacing(path) as file:
        if path.suffix == ".npy":
            np.save(file, values)
        elif path.suffix == ".npz":
            np.savez(file, samples=values)
        else:
            np.savetxt(file, values, fmt="%s", delimiter=",")
