import warnings

import numpy as np
import pytest

from coilscan.kernels.operators.pixel_gradients import pixel_gradients


@pytest.mark.parametrize("half", [1, 7, 29])
def test_it_is_the_difference_of_two_means_within_the_borders(half):
    rng = np.random.default_rng(half)
    values = rng.normal(150, 5, (59, 11))
    values[rng.random(values.shape) < 0.1] = np.nan
    left, right = rng.uniform(1, 3, 59), rng.uniform(8, 11, 59)
    pixels = np.arange(11)
    inside = np.where((pixels >= left[:, None]) & (pixels + 1 <= right[:, None]), values, np.nan)
    with warnings.catch_warnings(action="ignore"):  # a mean of no readings
        means = np.array([np.nanmean(inside[at : at + half], axis=0) for at in range(60 - half)])
    out = np.empty((59 - 2 * half, 11))
    pixel_gradients(values, left, right, half, out)
    np.testing.assert_allclose(out, means[half + 1 :] - means[: -half - 1], atol=1e-9)
