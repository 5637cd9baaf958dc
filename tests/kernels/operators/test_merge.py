from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coilscan.kernels.operators import create_operator
from coilscan.kernels.operators.merge import sweep_merge
from support.gradients import batches


def coil(lengths, levels, noise=1.0, width=20, seed=0):
    image = np.repeat(levels, lengths)[:, None] + np.random.default_rng(seed).normal(
        0, noise, (sum(lengths), width)
    )
    return image.astype(np.float32)


def edges(image, parts=(slice(None),), **settings):
    operator = create_operator("merge", image.shape[1], image.dtype, **settings)
    values = [operator.advance(image[part]) for part in parts]
    values.append(operator.advance(np.full((operator.lag, image.shape[1]), np.nan, image.dtype)))
    return (np.flatnonzero(np.concatenate(values)) - operator.lag).tolist()


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("threshold", [None, 2])
def test_steps_are_found_to_the_scan(threshold, noise):
    image = coil([333, 401, 200, 290], [150, 155, 149, 160], noise)
    assert edges(image, threshold=threshold) == [333, 734, 934]


def test_a_wedge_that_flips_is_an_edge():
    image = coil([600], [150]) + np.outer(np.repeat([1, -1], 300), np.linspace(-3, 3, 20)).astype(np.float32)
    assert edges(image) == [300]


def test_a_steep_ramp_is_one_edge():
    image = coil([1200], [150]) + np.clip((np.arange(1200, dtype=np.float32) - 530) / 10, 0, 14)[:, None]
    [position] = edges(image, threshold=0.6)
    assert abs(position - 600) < 20


def test_the_threshold_decides():
    image = coil([300, 300], [150, 153])
    assert (edges(image, threshold=2.5), edges(image, threshold=3.5)) == ([300], [])


def test_small_regions_are_absorbed_wherever_they_lie():
    image = coil([40, 300, 40, 300, 40], [170, 150, 170, 150, 170])
    assert edges(image, threshold=2, min_region=96) == []
    assert edges(image, threshold=2, min_region=32, region=8) == [40, 340, 380, 680]


def test_scans_outside_the_confidence_range_are_left_out():
    image = coil([900], [150])
    image[300:600:8] -= 60
    assert edges(image, threshold=2, confidence=3) == []
    assert len(edges(image, threshold=2, confidence=1e6)) == 2


def test_noise_gaps_and_spikes_make_no_edge():
    image = coil([20_000], [150])
    image[500:900] = image[:, 3] = np.nan
    image[5000, 2], image[6000, 1] = 1e30, np.inf
    assert edges(image) == []


def test_batches_and_the_sweep_give_the_same_edges():
    rng = np.random.default_rng(1)
    image = coil(rng.integers(5, 120, 20), rng.normal(150, 5, 20))
    image[rng.random(image.shape) < 0.01] = image[400:450] = 0
    names = "region", "min_region", "threshold", "confidence"
    grid = [dict(zip(names, one, strict=True)) for one in product([1, 5, 16], [1, 30], [None, 1.5], [1, 3])]
    for settings, swept in zip(grid, sweep_merge(image, grid, no_reading=0), strict=True):
        assert len(swept) > 2 and np.diff(swept, prepend=0).min() >= settings["min_region"]
        assert_array_equal(edges(image, batches(rng, len(image)), no_reading=0, **settings), swept)


@pytest.mark.parametrize(
    "settings", [{"region": 0}, {"min_region": 1.5}, {"confidence": 0}, {"region": 10**9}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"must be|limit"):
        create_operator("merge", 4, np.float32, **settings)
