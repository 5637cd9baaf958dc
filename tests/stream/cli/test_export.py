import shutil

import numpy as np
from PIL import Image

from support.commands import coilscan, refusal
from support.files import FILES, PLAIN, same


def test_converts_and_says_what_it_read(tmp_path):
    done = coilscan("export", FILES / "excel-de.csv", tmp_path / "a.npy", "--columns", "3-6")
    same(np.load(tmp_path / "a.npy"), PLAIN[:, :4])
    assert "120 scans × 4 pixels" in done.stderr and not done.stdout


def test_a_picture_of_a_long_coil_shows_one_hot_reading(tmp_path):
    image = np.tile(np.linspace(140, 160, 40, dtype=np.float32), (50_000, 1))
    image[31_250, 5] = 400
    np.save(tmp_path / "$a_.npy", image)
    coilscan("export", tmp_path / "$a_.npy", tmp_path / "a.png")
    cold_half = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))[62:280, 90:1690]
    _, white_columns = np.nonzero((cold_half == 255).all(axis=2))
    assert len(white_columns) and np.all(abs(white_columns - 1000) <= 2)


def test_mistakes(tmp_path):
    source = shutil.copy(FILES / "excel-de.csv", tmp_path)
    assert "would be overwritten" in refusal("export", source, source)
    assert ".npy .npz .csv .png" in refusal("export", source, tmp_path / "a.pdf")
    assert "line 51" in refusal("export", FILES / "refuse-ragged.csv", tmp_path / "a.npy")
    assert [path.name for path in tmp_path.iterdir()] == ["excel-de.csv"]
