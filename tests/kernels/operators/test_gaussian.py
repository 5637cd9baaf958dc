import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from coilscan.kernels.operators import create_operator
from coilscan.kernels.operators.projection import projection
from support.gradients import batches, random_coil, readings


def reference_fdog(image, length, no_reading):
    values, h = np.ma.masked_invalid(readings(image, no_reading)), length // 2
    taps = np.arange(1, h + 1)
    weights = taps * np.exp(-0.5 * (taps / (h / 3)) ** 2)
    out = np.full(len(values), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for t in range(h, len(values) - h):
            after, before = (np.ma.average(values[t + side * taps], 0, weights) for side in (1, -1))
            out[t] = np.sqrt(np.nanmean((after - before).filled(np.nan) ** 2))
    return out


def test_fdog_matches_numpy():
    rng = np.random.default_rng(0)
    for _ in range(25):
        image, length, no_reading = random_coil(rng, np.float32)
        found = projection(image, length, algorithm="fdog", no_reading=no_reading)
        assert_allclose(found, reference_fdog(image, length, no_reading), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["fdog", "log"])
def test_identical_in_any_batches(algorithm):
    rng = np.random.default_rng(1)
    for _ in range(40):
        image, length, no_reading = random_coil(rng, np.float32)
        whole, cut = (
            create_operator(algorithm, image.shape[1], np.float32, length=length, no_reading=no_reading)
            for _ in range(2)
        )
        streamed = np.concatenate([cut.advance(image[part]) for part in batches(rng, len(image))])
        assert_array_equal(streamed, whole.advance(image))


@pytest.mark.parametrize("algorithm", ["boxcar", "fdog", "log"])
@pytest.mark.parametrize("length", [5, 7, 21, 161])
def test_one_threshold_means_the_same_for_a_step_and_a_wedge_that_flips(algorithm, length):
    image = np.full((600, 20), 150, np.float32)
    image[300:] += np.tile([4, -4], 10)
    image[:, 7] = np.nan
    values = projection(image, length, algorithm=algorithm)
    assert_allclose([values[299], values[300], np.nanmax(values)], 4, rtol=1e-5)
    assert np.isnan(values).sum() == length - 1


def test_log_peaks_at_the_zero_crossing_of_a_lopsided_change():
    scans = np.arange(600)
    series = np.where(scans < 300, 0, 10 * (1 - np.exp((300 - np.maximum(scans, 300)) / 25)))
    laplacian = ndimage.gaussian_laplace(series, sigma=24, truncate=8)
    crossing = 250 + np.argmax(laplacian[250:] < 0)
    assert abs(np.nanargmax(projection(series.astype(np.float32), 161, algorithm="log")) - crossing) <= 1


def test_log_has_no_phantom_edge_on_a_staircase():
    values = projection(np.repeat(np.float32([0, 5, 10]), [300, 100, 300]), 161, algorithm="log")
    assert values[335:365].max() == 0 and min(values[300], values[400]) > 4
