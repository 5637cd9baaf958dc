"""Events that are never missed, whatever was learnt. Each test draws its coils from its seed."""

import numpy as np
import pytest

from coilscan.kernels import Segmenter, segment
from coilscan.kernels.description.limits import Limit
from coilscan.kernels.detectors import learned, picker
from support.strips import correlated, in_batches, of_kind, strip, wandering

seeds = pytest.mark.parametrize("seed", range(24))


def drawn(seed, changes=()):
    """A random coil, with or without floor; each pixel's place on the strip; and its temperature."""
    random = np.random.default_rng(seed)
    width, hot = int(random.choice([26, 64, 130, 400])), float(random.choice([150, 500, 900]))
    borders = wandering(1500, width) if random.random() < 0.6 else None
    noise = float(random.uniform(0.3, 2))
    image = strip(changes, 1500, width, seed, noise, borders=borders, floor=185 - hot) + (hot - 150)
    left, right = (np.broadcast_to(side, 1500)[:, None] for side in borders or (0, width))
    return random, image, (np.arange(width) + 0.5 - left) / (right - left), hot


def run(image, distance=None, **keywords):
    return in_batches(Segmenter(image.shape[1], **keywords), image, [250], distance)[0]


@pytest.mark.parametrize("scans", [1, 300])
@seeds
def test_a_side_that_turns_cold_is_still_strip(seed, scans):
    random, image, across, hot = drawn(seed)
    share, cold = random.uniform(0.15, 0.45), 35 + (hot - 35) * random.choice([0, 0.3, 0.6])
    side = abs((across if seed % 2 else 1 - across) - share / 2) <= share / 2 + 0.01
    cooled = np.clip((np.arange(1500)[:, None] - 699) / scans, 0, 1) * side
    image -= cooled * np.maximum(image - cold - random.normal(0, 1, image.shape), 0)
    events = run(image, limits={"minimum": Limit(low=hot - 0.3 * (hot - 35))})
    assert events[-1].verdict == "hold"
    assert events[-1].within_limits < 0.7


@seeds
def test_strip_that_vanishes_or_turns_cold_across_its_width_is_an_event(seed):
    random, image, _, hot = drawn(seed)
    stop, left = 700 + int(random.choice([3, 12, 60, 125, 400])), random.choice([0, 0.2, 0.6])
    image[700:stop] = 35 + left * (image[700:stop] - 35) + random.normal(0, 0.5, image[700:stop].shape)
    events = run(image, limits={"mean": Limit(low=hot - 20)})
    places = [event.position for event in events if event.event in ("edge", "spot")]
    places += [event.start for event in of_kind(events, "unseen")]
    assert any(abs(place - 700) <= 1 for place in places)
    assert events[-1].within_limits < 1


@seeds
def test_a_spot_has_its_sign_its_depth_and_its_place(seed):
    random, image, across, _ = drawn(seed)
    depth, scans = random.choice([-1, 1]) * random.uniform(20, 60), int(random.choice([2, 7, 20, 50, 100]))
    side, share = (0, 1) if (depth < 0 and scans < 40) or seed % 3 == 0 else (random.uniform(0.2, 0.5), 0.3)
    image[800 : 800 + scans] += depth * ((across >= side) & (across < side + share))[800 : 800 + scans]
    mirror = bool(seed % 2)
    events = run(image, np.arange(1500) * 0.5, mirror=mirror)
    [spot] = of_kind(events, "spot")
    assert (spot.start, spot.stop, spot.start_metres, spot.stop_metres) == (
        800,
        800 + scans,
        400,
        400 + scans / 2,
    )
    assert spot.depth == pytest.approx(depth, rel=0.25)
    assert spot.across == pytest.approx(
        (1 - side - share, 1 - side) if mirror else (side, side + share), abs=0.1
    )
    assert not of_kind(events, "edge")


def test_a_spot_narrower_than_a_zone_has_its_pixels_depth():
    image = strip(width=1024)
    image[800:806, 500:506] += 80
    [spot] = of_kind(run(image), "spot")
    assert spot.depth == pytest.approx(80, rel=0.06)


@pytest.mark.parametrize("seed", range(6))
def test_cold_bands_stand_out_from_rough_texture_with_the_right_sign(seed):
    random = np.random.default_rng(seed)
    image = strip(scans=3000, width=24, seed=seed) + 2.5 * correlated(random, 3000, 0.9)[:, None]
    starts = np.arange(200, 2900, 150) + random.integers(40, size=18)
    for start in starts:
        image[start : start + random.integers(3, 25)] -= random.uniform(25, 50)
    spots = of_kind(run(image), "spot")
    assert [spot.start for spot in spots] == list(starts) and all(spot.depth < -15 for spot in spots)


@pytest.mark.parametrize("shape", [(10_000, 130), (10_000, 24), (10_000, 1)], ids=str)
@pytest.mark.parametrize("width", [1, 130])
def test_heavy_tailed_noise_is_no_flood_of_spots(shape, width):
    noise = np.random.default_rng(1).standard_t(3, shape)
    events = run(
        150 + noise + np.random.default_rng(2).normal(0, 0.3, (10_000, width if shape[1] == 1 else 1))
    )
    assert len(of_kind(events, "spot")) <= 5 and not of_kind(events, "edge")


@seeds
def test_a_rounded_drift_is_no_change(seed):
    random = np.random.default_rng(seed)
    width, resolution = int(random.choice([1, 4, 40])), random.choice([0.1, 0.5, 1])
    drift = np.arange(1500)[:, None] / random.uniform(60, 400) + random.uniform(
        0, random.choice([0.1, 9]), width
    )
    events = run(
        800 + np.round(drift + random.normal(0, random.uniform(0.02, 0.2), drift.shape)) * resolution
    )
    assert not of_kind(events, "edge") and not of_kind(events, "spot")


@seeds
def test_the_noise_is_followed_up_and_down_within_about_a_length(seed):
    random = np.random.default_rng(seed)
    width, loud = int(random.choice([1, 6, 130])), random.choice([10, 100, 3000])
    gain = np.where((np.arange(1500) < 600) == seed % 2, loud, 1)[:, None]
    image = 1000 + 0.1 * gain * random.standard_normal((1500, width))
    image[750:] += 2 * gain[-1]
    events = run(image)
    assert [edge.position for edge in of_kind(events, "edge") if edge.position > 620] == [750]
    assert len([spot for spot in of_kind(events, "spot") if spot.start > 620]) == 0


@seeds
def test_a_plain_step_is_an_edge_even_if_the_picker_accepts_nothing(seed, monkeypatch):
    weights = np.zeros_like(picker.stored_weights())
    weights[-1, 0] = -20
    monkeypatch.setattr(learned, "stored_weights", lambda: picker.as_table(weights))
    _, image, _, _ = drawn(seed, [(700, ("level", "wedge")[seed % 2], 30, 0), (1100, "level", 8, 100)])
    assert segment(image) == [700]


@seeds
def test_a_cold_band_soon_after_a_rise_does_not_make_the_rise_a_hot_spot(seed):
    random, image, across, _ = drawn(seed, [(700, "level", 20, 0)])
    start = int(random.integers(725, 790))
    band = slice(start, start + int(random.integers(2, 12)))
    image[band] -= random.uniform(15, 50) * ((across > 0) & (across < 1))[band]
    events = run(image)
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert [(spot.start, spot.depth < 0) for spot in of_kind(events, "spot")] == [(start, True)]


@pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
@pytest.mark.parametrize("blank", [slice(0, 500), slice(1000, None)], ids=str)
def test_a_camera_that_sends_zeros_is_not_an_empty_line(blank, dtype):
    image, limits = strip(borders=(15, 115)).astype(dtype), {"mean": Limit(low=130)}
    image[blank] = 0
    assert run(image, limits=limits)[-1].verdict == "hold"
    image[image < 100] = 0  # but here the floor is zeros too
    assert run(image, limits=limits)[-1].verdict == "release"


@pytest.mark.parametrize("later", range(2, 7))
def test_a_hot_mark_just_after_a_cold_step_does_not_make_its_start_a_drop(later):
    image = strip([(700, "streak", -12, 0)])
    image[700 + later : 702 + later] += 10
    assert segment(image) == [700]


def bell(centre, width):
    return np.exp2(-((2 * ((np.arange(130) + 0.5) / 130 - centre) / width) ** 2))


@seeds
def test_a_long_cold_patch_that_undoes_a_rise_for_a_while_does_not_make_it_a_hot_spot(seed):
    random, image = np.random.default_rng(seed), strip([(700, "level", 8, 0)], seed=seed)
    start, scans = int(random.integers(765, 820)), int(random.integers(20, 55))
    image[start : start + scans] -= random.uniform(8, 11) * bell(0.5, 1.2)
    events = run(image)
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert [(spot.start, spot.depth < 0) for spot in of_kind(events, "spot")] == [(start, True)]


@pytest.mark.parametrize(("kind", "width"), [("wedge", 1.5), ("crown", 1.5), ("level", 0.15)])
@pytest.mark.parametrize("seed", range(8))
def test_a_step_under_a_long_spot_keeps_its_place(seed, kind, width):
    random, size = np.random.default_rng(seed), {"wedge": 4, "crown": 8, "level": 3}[kind]
    image, start = strip([(700, kind, size, 0)], seed=seed), 700 - int(random.integers(12, 30))
    image[start : start + 45] += 15 * random.choice([-1, 1]) * bell(random.uniform(0.3, 0.7), width)
    assert segment(image) == [700]


@pytest.mark.parametrize("seed", range(8))
def test_a_step_that_a_slow_wave_undoes_is_no_spot(seed):
    image = strip([(1500, "level", 4, 0)], 2200, seed=seed)
    image -= 3 * np.sin(2 * np.pi * (np.arange(2200)[:, None] - 1540) / 550)
    events = run(image)
    assert [edge.position for edge in of_kind(events, "edge")] == [1500] and not of_kind(events, "spot")


@pytest.mark.parametrize("seed", range(8))
def test_two_unlike_changes_within_a_length_are_no_spot(seed):
    events = run(strip([(700, "streak", 10, 0), (790, "level", -9, 0)], seed=seed))
    assert [edge.position for edge in of_kind(events, "edge")] == [700, 790] and not of_kind(events, "spot")


@pytest.mark.parametrize("half_life", [15, 50, 70, 200])
@pytest.mark.parametrize("seed", range(8))
def test_a_leap_that_fades_is_a_spot_or_an_edge(seed, half_life):
    since, size = np.arange(1500)[:, None] - 700, (25, -25, 80, -80)[seed // 2]
    leap = (
        size * (since >= 0) * 0.5 ** (np.maximum(since, 0) / half_life) * (bell(0.4, 0.2) if seed % 2 else 1)
    )
    events = run(strip(seed=seed) + leap)
    begun = [edge.position for edge in of_kind(events, "edge")] + [
        spot.start for spot in of_kind(events, "spot")
    ]
    assert 700 in begun or (
        size < 0 and seed % 2 and half_life == 15 and not begun
    )  # a brief cold patch is water
