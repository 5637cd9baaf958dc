"""Coils in numpy's formats.

A `.npy` file is mapped, so it costs no memory. A `.npz` file with an array named `samples` may hold a Coil's
other fields beside it, under their names. An array's header is checked against the limits and the file's
size before anything is allocated, and nothing is ever unpickled.
"""

import math
import tokenize
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from coilscan.stream.errors import InputError
from coilscan.stream.store.archives import open_archive
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.options import MAX_SAMPLES, ReadOptions, check_shape
from coilscan.stream.store.readings import TO_CELSIUS, blank_dead_pixels, conversion_note
from coilscan.stream.store.tables.columns import parse_columns
from coilscan.stream.text import excerpt, listed

_FIELDS: tuple[str, ...] = ("scale", "offset", "no_reading", "clip", "places", "distance", "times_ns")
_FIELDS += ("gaps", "changes", "product", "cut_short")
_MOST_ARRAYS = 1000


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def read_npy(path: Path, options: ReadOptions) -> Coil:
    with path.open("rb") as file:
        header = _read_header(file, path.stat().st_size)
        _check_samples(header, options, in_memory=False)
        order: Any = "F" if header.fortran_order else "C"
        samples = np.asarray(np.memmap(file, header.dtype, "r", file.tell(), header.shape, order))
    return blank_dead_pixels(_arranged(Coil(path.stem, samples), options), options)


def read_npz(path: Path, options: ReadOptions) -> Coil:
    with open_archive(path, 10 * MAX_SAMPLES) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if len(members) > _MOST_ARRAYS:
            raise InputError(f"holds more than {_MOST_ARRAYS:,} arrays")
        headers = {}
        for name, member in members.items():
            with archive.open(member) as file:
                headers[name] = _read_header(file, member.file_size)
        name = _choose_array(headers, options.sheet)
        _check_samples(headers[name], options, in_memory=True)
        coil = _arranged(Coil(path.stem, _load(archive, members[name])), options)
        used = [key for key in _FIELDS if key in members and name == "samples"]
        fields = {key: _field(key, _load(archive, members[key]), coil.samples.shape) for key in used}
    if options.columns and "places" in fields:
        raise InputError("--columns cannot choose among pixels that have places")
    if "scale" in fields and options.units not in (None, "C"):
        raise InputError(f"--units says {options.units}, but the file has its own scale to °C")
    if options.no_reading is not None:
        fields.pop("no_reading", None)
    coil = replace(coil, **fields)
    if others := [excerpt(key) for key in members if key != name and key not in used]:
        coil = replace(coil, notes=(*coil.notes, f"read {excerpt(name)}, left out {listed(others)}"))
    return coil if "scale" in fields else blank_dead_pixels(coil, options)


def write_npy(coil: Coil, file: IO[bytes]) -> None:
    """In °C, since the format has no place for a scale. The samples stay as they are where they can."""
    if is_plain(coil):
        np.save(file, coil.samples, allow_pickle=False)
        return
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": coil.samples.shape})
    for _, block in coil.celsius_blocks():
        file.write(block.astype("<f8", copy=False).tobytes())


def write_npz(coil: Coil, file: IO[bytes]) -> None:
    fields = {key: getattr(coil, key) for key in _FIELDS}
    arrays: dict[str, Any] = {
        key: np.asarray(value) for key, value in fields.items() if value is not None and np.size(value)
    }
    np.savez(file, samples=coil.samples, **arrays)


def is_plain(coil: Coil) -> bool:
    """Whether the samples are the temperatures."""
    return (coil.scale, coil.offset, coil.no_reading, coil.gaps) == (1, 0, None, ())


def _read_header(file: IO[bytes], size_bytes: int) -> _Header:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of odd text in a damaged header
            old = npy.read_magic(file) == (1, 0)
            header = _Header(*(npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file))
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        raise InputError("is no numpy array, or its header is damaged") from None
    needed, held = math.prod(header.shape) * header.dtype.itemsize, size_bytes - file.tell()
    if not all(type(n) is int and n >= 0 for n in header.shape) or (
        needed > held and not header.dtype.hasobject
    ):
        raise InputError(f"is cut short: its header promises {needed:,} bytes, and {held:,} follow")
    return header


def _check_samples(header: _Header, options: ReadOptions, *, in_memory: bool) -> None:
    if header.dtype.kind not in "iuf":
        what = (
            "Python objects, which are never loaded"
            if header.dtype.hasobject
            else f"{header.dtype.name} values"
        )
        raise InputError(f"holds {what}; a coil is an array of real numbers")
    if len(header.shape) not in (1, 2):
        raise InputError(f"has the shape {header.shape}; a coil is (scans, pixels) or one column")
    scans, pixels = (*header.shape, 1)[:2]
    if options.transpose:
        scans, pixels = pixels, scans
    check_shape(scans, pixels, in_memory=in_memory or not header.dtype.isnative or bool(options.columns))


def _choose_array(headers: dict[str, _Header], chosen: str | None) -> str:
    names = listed([excerpt(name) for name in headers]) or "no array"
    if chosen is not None:
        if chosen not in headers:
            raise InputError(f"--sheet: it holds {names}, not {excerpt(chosen)}")
        return chosen
    numeric = [name for name, header in headers.items() if header.dtype.kind in "iuf" and header.shape]
    likely = [name for name in numeric if name == "samples"]
    likely = likely or [name for name in numeric if len(headers[name].shape) == 2] or numeric or list(headers)
    if len(likely) != 1:
        raise InputError(f"holds {names}" + (": say which is the coil with --sheet" if likely else ""))
    return likely[0]


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as file, warnings.catch_warnings(action="ignore"):
        return npy.read_array(file, allow_pickle=False)


def _arranged(coil: Coil, options: ReadOptions) -> Coil:
    samples = coil.samples.reshape(len(coil.samples), -1)
    samples = samples.T if options.transpose else samples
    if options.columns:
        samples = samples[:, parse_columns(options.columns, [""] * samples.shape[1])]
    if not samples.dtype.isnative:
        samples = samples.astype(samples.dtype.newbyteorder("="))
    unit = options.units or "C"
    no_reading = None if options.no_reading is None or math.isnan(options.no_reading) else options.no_reading
    return Coil(coil.id, samples, *TO_CELSIUS[unit], no_reading, notes=tuple(conversion_note([unit])))


def _field(key: str, value: NDArray[Any], shape: tuple[int, ...]) -> Any:
    scans, pixels = shape
    shapes = {"clip": (2,), "places": (pixels,), "distance": (scans,), "times_ns": (scans,)}
    wanted = {**shapes, "gaps": (value.size // 2, 2), "changes": (value.size,)}.get(key, ())
    kinds = {"product": "U", "cut_short": "U", "gaps": "iu", "changes": "iu", "times_ns": "iu"}
    right = value.shape == wanted and value.dtype.kind in kinds.get(key, "iuf")
    if right and key in ("scale", "offset", "clip", "places"):
        right = bool(np.isfinite(value).all()) and (key != "scale" or value != 0)
    if right and key == "gaps":
        right = bool(np.all((value >= 0) & (value <= scans)) and np.all(value.sum(axis=1) <= scans))
    if not right:
        raise InputError(f"its array {key!r} does not suit {scans:,} scans of {pixels:,} pixels")
    if key == "gaps":
        return tuple(map(tuple, value.tolist()))
    if key in ("clip", "changes"):
        return tuple(value.tolist())
    return value.astype(np.int64 if key == "times_ns" else np.float64) if value.ndim else value.item()
