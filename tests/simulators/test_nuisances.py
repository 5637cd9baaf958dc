from dataclasses import replace

import numpy as np
import pytest

from coilscan.simulators import NUISANCES, SimOptions, simulate_coil

SMALL = SimOptions(seed=3, scans=6000, width=64)


def added(name, options=SMALL):
    return simulate_coil(replace(options, nuisances=(name,))).image - simulate_coil(options).image


@pytest.mark.parametrize("name", [name for name in NUISANCES if name not in ("close_edges", "lost_packets")])
def test_each_nuisance_shows_but_leaves_the_edges_and_marks_alone(name):
    plain, troubled = simulate_coil(SMALL), simulate_coil(replace(SMALL, nuisances=(name,)))
    assert (plain.edges, plain.marks) == (troubled.edges, troubled.marks)
    assert 0.05 < np.std(troubled.image - plain.image) < 3


@pytest.mark.parametrize(("scans", "width"), [(1, 1), (10, 2), (700, 1), (300, 2048)])
def test_all_at_once_work_at_any_size_and_repeat(scans, width):
    options = SimOptions(scans=scans, width=width, changes=scans // 10, nuisances=NUISANCES, floor=0.2)
    image = simulate_coil(options).image
    assert (image.shape, image.dtype) == ((scans, width), np.float32)
    whole = tuple(name for name in NUISANCES if name != "lost_packets")
    assert np.isfinite(simulate_coil(replace(options, nuisances=whole)).image).all()
    np.testing.assert_array_equal(image, simulate_coil(replace(options, nuisances=NUISANCES[::-1])).image)


def test_sizes_grow_with_the_strength_and_the_span():
    usual = added("skid_marks")
    assert 1 <= np.ptp(usual) / 2 <= 2.5
    larger = added("skid_marks", replace(SMALL, nuisance_strength=2, temperatures=(800, 1100)))
    np.testing.assert_allclose(larger, 6 * usual, atol=1e-3)


def test_a_pattern_on_the_strip_sways_with_it_and_one_in_the_view_does_not():
    swaying = replace(SMALL, width=400, floor=0.4, wander=0.1, noise=0)
    borders = simulate_coil(swaying).borders
    waves = np.abs(added("wavy_edges", swaying))[:, :200]
    assert np.ptp(borders[:, 0]) > 20
    assert np.abs(waves.argmax(axis=1) - borders[:, 0])[waves.max(axis=1) > 0.5].max() < 2
    stripes = np.abs(added("nozzle_streaks", swaying))[:, 130:270]
    assert np.ptp(stripes.argmax(axis=1)) <= 1


def test_a_pattern_on_the_strip_stands_still_when_the_line_does():
    stopping = replace(SMALL, stop_seconds=3)
    standstill = slice(*simulate_coil(stopping).standstill)
    assert np.ptp(added("eccentricity", stopping)[standstill], axis=0).max() < 1e-3
    assert np.ptp(added("mains_hum", stopping)[standstill], axis=0).max() > 1


def test_flicker_has_equal_power_in_every_octave():
    power = np.abs(np.fft.rfft(added("flicker")[:, 0])) ** 2
    octaves = [power[low : 2 * low].sum() for low in (64, 256, 1024)]
    assert max(octaves) < 1.5 * min(octaves)


@pytest.mark.parametrize(
    ("name", "longest"), [("repeated_scans", range(2, 4)), ("frozen_scans", range(10, 101))]
)
def test_scans_are_sent_again_unchanged(name, longest):
    image = simulate_coil(replace(SMALL, nuisances=(name,))).image
    assert np.diff(np.flatnonzero(np.diff(image, axis=0).any(axis=1))).max() in longest


def test_lost_packets_take_runs_of_pixels_and_alter_no_others():
    change = added("lost_packets")
    lost = np.isnan(change)
    assert 0.005 < lost.mean() < 0.3 and not change[~lost].any()
    assert lost[lost.any(axis=1)].sum(axis=1).min() >= SMALL.width // 8


def test_close_edges_follow_within_a_length():
    gaps = np.diff(simulate_coil(replace(SMALL, nuisances=("close_edges",))).positions)
    assert gaps.min() >= 80 and np.count_nonzero(gaps <= 170) >= 2


@pytest.mark.parametrize("given", [("fog",), "flicker"])
def test_an_unknown_name_is_refused_with_the_known_ones(given):
    with pytest.raises(ValueError, match="a list from eccentricity, skid_marks"):
        SimOptions(nuisances=given)
