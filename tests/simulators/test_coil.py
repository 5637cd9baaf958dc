import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coilscan.simulators import DISTURBANCES, SimOptions, simulate_coil

SMALL = SimOptions(seed=3, scans=2000, width=64)
QUIET = replace(SMALL, noise=0)


def strip_of(coil):
    return [(edge.distance, edge.kind, edge.size, edge.ramp) for edge in coil.edges]


def test_the_default_coil_is_the_papers():
    coil = simulate_coil()
    assert (coil.image.shape, coil.image.dtype) == ((10_000, 130), np.float32)
    assert 100 < coil.image.min() < coil.image.max() < 200
    assert len(coil.marks) == 7
    assert coil.distance is None


def test_seed_and_index_decide_the_coil():
    harsh = replace(SMALL, preset="harsh")
    first, again = simulate_coil(harsh, 1), simulate_coil(harsh, 1)
    np.testing.assert_array_equal(first.image, again.image)
    assert first.marks == again.marks
    others = simulate_coil(harsh, 2), simulate_coil(replace(harsh, seed=4), 1)
    assert all(other.id != first.id and strip_of(other) != strip_of(first) for other in others)


def test_the_image_changes_at_the_true_edges_by_their_size_and_nowhere_else():
    coil = simulate_coil(SimOptions(noise=0, scans=30_000, width=200))
    assert {edge.kind for edge in coil.edges} == {"level", "wedge", "crown", "buckle", "streak"}
    changing = np.diff(coil.image, axis=0, prepend=coil.image[:1]).any(axis=1)
    for edge in coil.edges:
        reach = (edge.ramp + 1) // 2
        before, after = coil.image[edge.position - 1 - reach], coil.image[edge.position + reach]
        assert np.sqrt(np.mean((after - before) ** 2)) == pytest.approx(edge.size, rel=0.02)
        middle = coil.image[edge.position - 1 : edge.position + 1].mean(axis=0)
        np.testing.assert_allclose(middle, (before + after) / 2, atol=1e-3)
        assert edge.size >= 1.5
        assert edge.ramp <= 150
        changing[edge.position - reach : edge.position + reach + 1] = False
    assert not changing.any()


@pytest.mark.parametrize("name", DISTURBANCES)
def test_each_disturbance_shows_but_leaves_the_strip_alone(name):
    base = replace(SMALL, floor=0.2) if name in ("warm_floor", "mixed_pixels") else SMALL
    plain, disturbed = simulate_coil(base), simulate_coil(replace(base, **{name: DISTURBANCES[name].high}))
    assert not np.array_equal(plain.image, disturbed.image)
    assert strip_of(plain) == strip_of(disturbed) != []


def test_harsh_has_every_disturbance_and_each_can_be_switched_off():
    assert all(simulate_coil(replace(SMALL, preset="harsh")).strengths.values())
    switched_off = replace(SMALL, preset="harsh", **dict.fromkeys(DISTURBANCES, 0))
    np.testing.assert_array_equal(simulate_coil(switched_off).image, simulate_coil(SMALL).image)


def test_a_speed_ramp_and_a_long_stop_show_the_same_strip():
    steady = simulate_coil(replace(QUIET, width=8))
    varied = simulate_coil(replace(QUIET, width=8, speed_ratio=10, stop_seconds=300))
    start, stop = varied.standstill
    speed = np.diff(varied.distance)
    assert stop - start == 30_001
    assert not speed[start : stop - 1].any()
    assert speed.max() / speed[0] == pytest.approx(10)
    assert varied.metres[-1] == pytest.approx(steady.metres[-1])
    assert varied.image[start].mean() - varied.image[stop - 2].mean() > 20
    for edge in varied.edges:
        assert varied.metres[edge.position - 1] < edge.distance <= varied.metres[edge.position]
    past_the_cold_stretch = np.abs(varied.metres - varied.metres[start]) > 2
    expected = np.interp(varied.metres, steady.metres, steady.image[:, 3])
    assert np.quantile(np.abs(varied.image[:, 3] - expected)[past_the_cold_stretch], 0.99) < 0.01


def test_the_true_borders_part_strip_from_floor():
    coil = simulate_coil(replace(SMALL, floor=0.3, wander=0.05, width_change=0.05, empty_ends=50))
    centres = np.arange(64) + 0.5
    inside = (centres > coil.borders[:, :1]) & (centres < coil.borders[:, 1:])
    assert np.mean((coil.image > 70) != inside) < 1e-4
    assert coil.body == (50, 2050)
    assert np.ptp(coil.borders[60:2040, 0]) > 1


def test_lost_scans_are_rows_without_readings():
    coil = simulate_coil(replace(SMALL, lost_scans=0.05))
    assert coil.lost.sum() == 100
    np.testing.assert_array_equal(np.isnan(coil.image).all(axis=1), coil.lost)


def test_a_hot_strip_has_noise_to_match():
    cool, hot = simulate_coil(SMALL).image, simulate_coil(replace(SMALL, temperatures=(850, 1100))).image
    np.testing.assert_allclose(hot, 850 + 2.5 * (cool - 100), atol=0.01)


def test_a_very_long_coil_stays_in_range():
    image = simulate_coil(SimOptions(scans=500_000, width=8)).image
    assert 100 < image.min() < image.max() < 200


def test_experts_scatter_more_on_gradual_edges_miss_weak_ones_and_add_some():
    coil = simulate_coil(SimOptions(scans=300_000, width=1))
    positions = np.array(coil.positions)
    errors = np.array(
        [np.abs(np.subtract.outer(marks, positions)).min(axis=0) for marks in coil.marks.values()]
    )
    ramps, sizes = np.array([(edge.ramp, edge.size) for edge in coil.edges]).T
    assert np.median(errors[:, ramps > 100]) > 4 * np.median(errors[:, ramps == 0]) > 0
    missed = errors > 100
    assert missed[:, sizes < 2].mean() > 2 * missed[:, sizes > 5].mean()
    assert all(
        np.abs(np.subtract.outer(marks, positions)).min(axis=1).max() > 150 for marks in coil.marks.values()
    )


@settings(max_examples=60)
@given(
    scans=st.integers(1, 40) | st.integers(1, 1500),
    width=st.integers(1, 20),
    seed=st.integers(0, 999),
    change_share=st.none() | st.floats(0, 0.1),
    strengths=st.dictionaries(st.sampled_from(sorted(DISTURBANCES)), st.sampled_from([0, 1])),
)
def test_any_size_and_strength_gives_a_consistent_coil(scans, width, seed, change_share, strengths):
    changes = None if change_share is None else int(scans * change_share)
    extremes = {name: share * min(DISTURBANCES[name].most, 100) for name, share in strengths.items()}
    # Not pytest's mark, which would fail this test for what another left to the garbage collector.
    with warnings.catch_warnings(action="error"):
        coil = simulate_coil(
            SimOptions(seed=seed, scans=scans, width=width, changes=changes, preset="harsh", **extremes)
        )
    head, tail = coil.body
    assert coil.image.shape == (len(coil.metres), width)
    assert not np.isinf(coil.image).any()
    assert (np.diff(coil.metres) >= 0).all()
    assert changes in (None, len(coil.edges))
    for positions in (coil.positions, *coil.marks.values()):
        assert positions == sorted(set(positions))
        assert all(head < position < tail for position in positions)


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"scans": 10**12}, "scans"),
        ({"width": 0}, "width"),
        ({"scans": 10**6, "width": 10**4}, "scans × width"),
        ({"width": 10**4, "stop_seconds": 3600}, "scans × width"),
        ({"seed": -1}, "seed"),
        ({"drops": float("nan")}, "drops"),
        ({"speed_ratio": 0.5}, "speed_ratio"),
        ({"temperatures": (200, 100)}, "temperatures"),
        ({"scans": 50, "changes": 6}, "changes"),
        ({"preset": "rough"}, "preset"),
    ],
)
def test_absurd_options_are_refused_by_name(bad, named):
    with pytest.raises(ValueError, match=f"^{named} must"):
        SimOptions(**bad)


def test_the_options_import_without_numpy():
    code = "import sys, coilscan.simulators.options; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
