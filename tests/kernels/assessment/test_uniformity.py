import numpy as np
import pytest

from coilscan.kernels.assessment.uniformity import uniformity


def of(image, edges):
    return uniformity(lambda start, stop: image[start:stop], len(image), edges)


def test_equals_the_variance_within_segments():
    image = np.random.default_rng(0).normal(1e6, 1, (2000, 3)) + np.linspace(0, 9, 2000)[:, None]
    image[5:700, 1] = np.nan
    within = sum(np.nanvar(part) * np.isfinite(part).sum() for part in np.split(image, [1300]))
    span = np.nanmax(image) - np.nanmin(image)
    assert of(image, [1300]) == pytest.approx(1 - within / np.isfinite(image).sum() / (span**2 / 2), rel=1e-9)


def test_a_step_is_uniform_only_once_it_is_cut():
    step = np.repeat([[0.0], [4.0]], 10, axis=0)
    assert (of(step, []), of(step, [10]), of(step * 0, []), of(step * np.nan, [])) == (0.5, 1, 1, None)
