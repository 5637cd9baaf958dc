import numpy as np
import pytest

from coilscan.kernels.assessment import bootstrap_interval, summarise


def test_means_and_zeros():
    assert summarise([0.25, 1]) == pytest.approx((0.5, 0.625, 0, 2))
    assert summarise([0, 1, 0.5]) == (0, 0.5, 1, 3)
    assert summarise([1e-3] * 1000).geometric_mean == pytest.approx(1e-3)


def test_the_interval_is_that_of_the_mean_logarithm():
    logs = np.random.default_rng(1).normal(-1, 0.2, 400)
    expected = np.exp(logs.mean() + np.array([-1.96, 1.96]) * logs.std() / 20)
    assert bootstrap_interval(np.exp(logs)) == pytest.approx(expected, abs=1e-3)
    assert bootstrap_interval(np.exp(logs)[::-1]) == bootstrap_interval(np.exp(logs))


def test_the_interval_with_a_zero_or_a_single_coil():
    assert bootstrap_interval([0, 1, 1]) == (0, 1)
    assert bootstrap_interval([0.7]) is None
