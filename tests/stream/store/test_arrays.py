import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.stream.errors import InputError
from support.files import PLAIN, read, refused, same, save


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def promise(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">i4", "f2", ">f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_any_real_dtype(tmp_path, dtype, order):
    array = PLAIN.astype(dtype, order=order)
    coil = read(save(tmp_path, npy(array), "a.NPY"))
    same(coil.celsius(), array)
    assert coil.samples.dtype.isnative


def test_a_file_is_mapped_and_flags_apply(tmp_path):
    path = save(tmp_path, npy(PLAIN.T + 273.15), "a.npy")
    assert isinstance(read(path).samples.base.base, np.memmap)
    np.testing.assert_allclose(read(path, transpose=True, units="K", columns="2-3").celsius(), PLAIN[:, 1:3])
    assert read(save(tmp_path, npy(PLAIN[:, 0]), "b.npy")).samples.shape == (120, 1)


@pytest.mark.parametrize("true_zero", [False, True])
def test_pixels_that_always_read_zero(tmp_path, true_zero):
    array = PLAIN.astype(np.uint16)
    array[:, 2] = 0
    array[7, 5] *= not true_zero
    expected = array.astype(float)
    expected[:, 2] = np.nan
    same(read(save(tmp_path, npy(array), "a.npy")).celsius(), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.array([{}])), "Python objects, which are never loaded"),
        (npy(PLAIN + 1j), "complex128"),
        (npy(np.ones((2, 3, 4))), "shape (2, 3, 4)"),
        (npy(np.ones((0, 4))), "no readings"),
        (npy(np.ones((2, 16_385), "u1")), "--transpose"),
        (npy(PLAIN)[:-8], "cut short"),
        (promise((10**12, 130)), "cut short"),
        (promise((-1, 130)), "cut short"),
        (b"150,151", "no numpy array"),
        (b"", "no numpy array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, content, cause):
    assert cause in refused(save(tmp_path, content, "a.npy"))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", content)
    assert cause in refused(tmp_path / "a.npz")


def test_an_archive_past_the_limit_is_refused_by_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", promise((2**21 + 1, 128)))
        archive.infolist()[0].file_size = 2**31 + 2**20
    assert "more than the limit of 268,435,456" in refused(tmp_path / "a.npz")


def test_which_array_is_the_coil(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, speed=np.ones(120), image=PLAIN)
    same(read(path).celsius(), PLAIN)
    assert read(path).notes == ('read "image", left out "speed"',)
    np.savez(path, top=PLAIN, bottom=PLAIN + 1)
    assert "--sheet" in refused(path)
    same(read(path, sheet="bottom").celsius(), PLAIN + 1)
    np.savez(path, samples=PLAIN, distance=np.ones(7))
    assert "'distance' does not suit 120 scans" in refused(path)


@given(suffix=st.sampled_from([".npy", ".npz"]), at=st.integers(0, 200), byte=st.integers(0, 255))
def test_one_damaged_byte_never_crashes(tmp_path, suffix, at, byte):
    file = io.BytesIO()
    (np.save if suffix == ".npy" else np.savez)(file, PLAIN[:2])
    data = bytearray(file.getvalue())
    data[at if suffix == ".npy" else -at] = byte
    try:
        values = read(save(tmp_path, bytes(data), "a" + suffix)).celsius()
    except InputError:
        return
    assert values.size and (suffix == ".npy" or np.array_equal(values, PLAIN[:2]))
