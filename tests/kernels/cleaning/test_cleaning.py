import numpy as np
import pytest

from coilscan.kernels import Segmenter, segment
from coilscan.kernels.description.limits import Limit
from coilscan.kernels.description.scan_columns import STRIP
from coilscan.kernels.samples import Scanner
from coilscan.kernels.settings import Settings
from coilscan.kernels.whole_coil import CleanCoil
from support.strips import PATTERNS, harsh, in_batches, of_kind, strip, wandering

ACROSS = (np.arange(130) + 0.5) / 130
STEP = [(700, "level", 4, 0)]
both_ways = pytest.mark.parametrize("mode", [{}, {"length": 129, "threshold": 1.2}], ids=str)


def run(image, distance=None, **keywords):
    return in_batches(Segmenter(image.shape[1], **keywords), image, [200], distance)


@pytest.mark.parametrize("floor", [30, np.where(ACROSS < 0.5, 110, 30)], ids=["cold", "warm on one side"])
def test_borders_are_followed_to_a_fraction_of_a_pixel(floor):
    borders = wandering(1500)
    events, trace = run(strip(STEP, borders=borders, floor=floor))
    assert np.percentile(abs(trace[:, 3:5] - np.transpose(borders)), 99) < 0.3
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert of_kind(events, "segment")[0].minimum > 130


def test_a_border_may_leave_the_view_and_come_back():
    shift = 8 * np.sin(np.arange(3000) / 300)
    events, trace = run(strip(STEP, 3000, borders=(4 + shift, 110 + shift)))
    assert np.percentile(abs(trace[:, 3] - np.maximum(4 + shift, 0)), 99) < 0.5
    assert [edge.position for edge in of_kind(events, "edge")] == [700]


def test_a_narrow_strip_with_soft_borders_in_eight_bits():
    sharp = strip([(700, "level", 8, 0)], width=300, borders=(170, 260), noise=0.5)
    blur = np.hanning(15) / np.hanning(15).sum()
    soft = np.array([np.convolve(scan, blur, "valid") for scan in sharp]).round().astype(np.uint8)
    events, trace = run(soft)
    assert abs(trace[:, 3:5] - [163, 253]).max() < 1.5
    assert [edge.position for edge in of_kind(events, "edge")] == [700]


@pytest.mark.parametrize("no_reading", [np.nan, 0])
def test_a_masked_floor_is_no_strip(no_reading):
    image = strip(STEP, borders=wandering(1500))
    image[image < 135] = no_reading
    assert segment(image, no_reading=0) == [700]


@both_ways
@pytest.mark.parametrize(
    "profile",
    [
        60 * PATTERNS["crown"](ACROSS),
        40 * ACROSS,
        -30 * (2 * ACROSS - 1) ** 8,
        -30 * np.exp(-ACROSS / 0.04),
        40 * np.sin(np.pi * ACROSS) ** 2,
        10 * PATTERNS["buckle"](ACROSS),
        15 * PATTERNS["streak"](ACROSS),
    ],
    ids=["crown", "wedge", "shoulders", "rim", "bell", "buckle", "streak"],
)
def test_a_strong_profile_that_fills_the_view_has_no_borders(profile, mode):
    for noise in 0.3, 1.5:
        events, trace = run(strip(STEP, crown=0, noise=noise) + profile, **mode)
        assert (trace[:, 3:5] == [0, 130]).all()
        assert [edge.position for edge in of_kind(events, "edge")] == [700]


@both_ways
@pytest.mark.parametrize("pixels", [slice(0, 30), slice(0, 65), slice(30, 100)], ids=str)
@pytest.mark.parametrize("size", [10, -10])
@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
def test_a_change_of_part_of_the_width_is_no_border(pixels, size, noise, mode):
    image = strip(crown=0, noise=noise)
    image[500:1000, pixels] += size
    assert segment(image, **mode) == [500, 1000]


@both_ways
def test_the_strips_head_and_tail_are_no_edges(mode):
    events, trace = run(harsh(STEP), **mode)
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert trace[-1, 3] == trace[-1, 4]
    assert min(part.minimum for part in of_kind(events, "segment")) > 125


def test_fixed_borders_leave_out_the_rest():
    image = strip(STEP)
    image[300:, 100:] += 30
    for clean in True, False:
        assert segment(image, borders=(10, 100), clean=clean, threshold=2.0) == [700]


def test_uneven_pixels_count_by_their_places():
    places, image = np.tan(np.linspace(-0.75, 0.75, 130)), strip(crown=0, noise=0.2)
    image[700:, 40:90] += 10
    [edge] = Segmenter(130, places=places).push(image)
    assert edge.strength == pytest.approx(10 * np.sqrt((places[90] - places[40]) / np.ptp(places)), rel=0.04)


@both_ways
def test_pixels_that_die_or_drop_out_make_no_edges(mode):
    image = strip(STEP, crown=40)
    image[300:, 20], image[400:, 90:92], image[1000:1300, 30:80] = 0, 255, np.nan
    events, _ = run(image, **mode)
    assert [edge.position for edge in of_kind(events, "edge")] == [700]


@both_ways
@pytest.mark.parametrize("scans", [1, 3, 8, 9, 30, 100])
@pytest.mark.parametrize(
    ("pixels", "depth"), [(slice(None), -20), (slice(None), 12), (slice(50, 70), 25)], ids=str
)
def test_a_hot_or_full_width_excursion_is_a_spot_and_stays_in_the_extremes(scans, pixels, depth, mode):
    image = strip(crown=0, noise=0.5)
    image[600 : 600 + scans, pixels] += depth
    events, _ = run(image, **mode)
    [spot], [whole] = of_kind(events, "spot"), of_kind(events, "segment")
    assert (spot.start, spot.stop, spot.depth) == (600, 600 + scans, pytest.approx(depth, abs=1.5))
    assert (whole.minimum, whole.maximum) == (image.min(), image.max())


@both_ways
def test_drops_are_neither_edges_nor_spots_nor_extremes(mode):
    image = strip(STEP, crown=0)
    for index, scan in enumerate(range(20, 1480, 19)):
        image[scan : scan + 1 + index % 8, index * 37 % 125 :][:, :5] -= 40
    events, _ = run(image, **mode)
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert not of_kind(events, "spot")
    assert min(part.minimum for part in of_kind(events, "segment")) > 140


def test_a_step_beside_a_patch_keeps_its_place():
    for offset in range(-12, 12, 3):
        image = strip(STEP)
        image[700 + offset :][:5, 40:60] -= 25
        assert segment(image) == [700]


def test_clipped_pixels_and_lost_borders_raise_alarms():
    image = strip(borders=(15, 115))
    image[300:400, 40:70] = 200
    image[800:, :16] = image[800:, 20:36]
    limits = {"clipped": Limit(high=0.1), "borders_lost": Limit(high=0.5)}
    events, _ = run(image, clip=(0, 200), limits=limits)
    assert [alarm.name for alarm in of_kind(events, "alarm")] == ["clipped", "borders_lost"]


@both_ways
def test_a_standstill_suspends_detection(mode):
    image = strip([(300, "level", 5, 0), (1200, "level", 5, 0)])
    image[600:900] -= np.linspace(0, 30, 300)[:, None]
    distance = np.cumsum(np.where((np.arange(1500) >= 600) & (np.arange(1500) < 900), 0, 0.2))
    distance[600:900] += 0.001 * np.sin(np.arange(300))
    events, _ = run(image, distance, **mode)
    told = [(e.event, e.position) for e in events if e.event in ("edge", "line_stop", "line_start")]
    assert told == [("edge", 300), ("line_stop", 600), ("line_start", 900), ("edge", 1200)]


def test_a_coarse_encoder_is_no_standstill():
    events, _ = run(strip(STEP), np.arange(1500) // 10)
    assert not of_kind(events, "line_stop")
    assert [edge.position for edge in of_kind(events, "edge")] == [700]


def test_with_a_step_edges_are_the_same_metres_at_any_speed():
    speeds = np.concatenate([np.linspace(0.02, 0.2, 1500), np.zeros(2000), np.full(800, 0.2)])
    distance = np.cumsum(speeds) - speeds[0]
    image = strip(scans=len(speeds)) + (4 * (distance >= 60) - 5 * (distance >= 240))[:, None]
    image[1500:3500] -= np.linspace(0, 50, 2000)[:, None]
    assert segment(image, distance=distance, step=0.2) == pytest.approx([300, 1200], abs=1)


def test_a_very_hot_streak_is_not_taken_for_the_strip():
    image = strip(borders=(20, 108))
    image[:, 60:64] = 350
    assert abs(run(image)[1][:, 3:5] - [20, 108]).max() < 0.3


@pytest.mark.parametrize("borders", [None, (12, 118)], ids=str)
@pytest.mark.parametrize("pixels", [slice(50, 60), slice(30, 100), slice(18, 112)], ids=str)
@pytest.mark.parametrize(("depth", "scans"), [(45, 3), (150, 20)])
def test_a_very_hot_spot_is_reported_and_does_not_turn_the_strip_into_floor(borders, pixels, depth, scans):
    image = strip([(1200, "level", 5, 0)], noise=0.5, borders=borders)
    image[700 : 700 + scans, pixels] += depth
    events, _ = run(image)
    assert [edge.position for edge in of_kind(events, "edge")] == [1200]
    [spot] = of_kind(events, "spot")
    assert (spot.start, spot.stop, spot.depth) == (700, 700 + scans, pytest.approx(depth, rel=0.1))


def test_a_strip_is_not_gone_once_a_very_hot_stretch_of_its_border_has_passed():
    image = strip([(1400, "level", 8, 0)], 2300, 64, noise=0.2, crown=40, borders=wandering(2300, 64))
    image[100:180, 42:59] += 100 * (image[100:180, 42:59] > 90)
    assert segment(image)[-1:] == [1400]


def test_a_hot_band_that_looks_like_a_strips_head_does_not_blind_the_detector():
    image = strip([(1200, "level", 5, 0)], noise=0.5)
    image[200:220, 18:112] += 60
    assert segment(image) == [1200]


def test_large_changes_of_a_hot_strip_are_no_borders():
    changes = [
        (300, "buckle", 40, 0),
        (600, "streak", 60, 50),
        (900, "streak", 60, 0),
        (1200, "streak", -120, 0),
    ]
    assert segment(strip(changes, noise=4.0) + 850) == pytest.approx([300, 600, 900, 1200], abs=1)


@pytest.mark.parametrize("warmth", [8, 50])
def test_a_floor_that_changes_before_the_head_gives_no_edge_and_no_alarm(warmth):
    image = strip(STEP, borders=(15, 115))
    warm = np.clip((0.45 - ACROSS) * (130 if warmth < 10 else 10), 0, 1)
    floor = 30 + warm * (warmth + 4 * (np.arange(300) >= 60))[:, None]
    image[:300] = floor + np.random.default_rng(1).normal(0, 0.5, floor.shape)
    events, _ = run(image, limits={"mean": Limit(low=120)})
    assert [edge.position for edge in of_kind(events, "edge")] == [700]
    assert not of_kind(events, "alarm")


def test_the_head_of_a_strip_that_nearly_fills_the_view_is_no_edge():
    image = strip(STEP, borders=(6, 125))
    image[:200] = np.random.default_rng(1).normal(35, 1, (200, 130))
    assert segment(image) == [700]


def test_binning_a_slow_line_makes_no_edge_of_what_is_lost_in_a_scans_noise():
    changes = [(4000, "streak", 0.3, 0), (8000, "level", 4, 0)]
    image, distance = strip(changes, 12_000), np.arange(12_000) * 0.02
    assert segment(image) == [8000]
    assert segment(image, distance=distance, step=0.2) == pytest.approx([800], abs=1)


@pytest.mark.parametrize("width", [2, 3, 4, 5, 6, 8, 12])
def test_a_drop_on_a_few_wide_pixels_hides_only_its_own(width):
    image = strip(width=width, crown=0, noise=0.5)
    for pixel in range(width):
        image[200 + 100 * pixel :][:4, pixel : pixel + max(width // 3, 1)] -= 30
    segmenter = Segmenter(width)
    kept = segmenter.keep_strip(len(image))
    assert not of_kind(segmenter.feed(image) + segmenter.close(), "unseen")
    assert np.isnan(kept[image < 135]).mean() > 0.8  # noise can make a drop seem to span so few pixels


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_batch_of_many_blocks_gives_the_edges_of_small_ones(mode, dtype):
    changes = [(at, "level", 4 - at % 2 * 8, at % 3 * 40) for at in range(700, 9000, 601)]
    image = harsh(changes, 9000, 40).astype(dtype)
    image[:600] = np.nan
    whole, parts = Segmenter(40, **mode), Segmenter(40, **mode)
    edges = [edge for start in range(0, 9000, 100) for edge in parts.push(image[start : start + 100])]
    assert whole.push(image) + whole.finish() == edges + parts.finish()
    assert len(edges) > 10


@pytest.mark.parametrize("width", [130, 1024])
@pytest.mark.parametrize("resolution", [0.5, 1.3, 4])
def test_the_stairs_of_a_quiet_coarse_scanner_are_no_borders(width, resolution):
    for seed in range(8):
        image = strip(scans=300, width=width, seed=seed, noise=0.1 * resolution, crown=6 + 2 * seed)
        assert (run(np.round(image / resolution) * resolution)[1][:, 3:5] == [0, width]).all()


@pytest.mark.parametrize(
    ("hot", "depth"), [(150, 10), (150, 20), (150, 35), (500, 60), (1000, 60), (1000, 140)]
)
def test_flat_cold_rims_that_are_as_hot_as_steel_are_strip_from_the_first_scan(hot, depth):
    image = strip(scans=300, noise=0.3) + (hot - 150)
    image[:, :12] -= depth
    image[:, -12:] -= depth
    assert (run(image)[1][:, 3:5] == [0, 130]).all()


@pytest.mark.parametrize("warmth", [18, 55])
@pytest.mark.parametrize("warm", [slice(0, 60), slice(70, 127)])
def test_a_warm_floor_that_is_framed_first_gives_way_to_a_head_that_comes_gradually(warmth, warm):
    floor = strip(scans=600, crown=0, noise=0.3) - 120
    floor[:, warm] += warmth
    steel = strip(scans=600, borders=(15, 112), noise=0.3)
    image = np.where((steel > 100) & (np.arange(600)[:, None] >= 100), steel, floor)
    image[100, :45], image[100, 85:] = floor[100, :45], floor[100, 85:]
    image[100] = 0.65 * floor[100] + 0.35 * image[100]
    assert segment(image) == []
    np.testing.assert_allclose(run(image)[1][-1, 3:5], [15, 112], atol=2)


def with_cold_rims(scans, seed):
    return strip(scans=scans, seed=seed) - 10 * np.exp((np.abs(2 * ACROSS - 1) - 1) / 0.06)


@pytest.mark.parametrize("scans", [1, 5])
@pytest.mark.parametrize("pixels", [slice(0, 1), slice(0, 3), slice(127, 130)], ids=str)
def test_a_spike_or_a_drop_at_an_end_of_the_view_is_no_border(pixels, scans):
    image = with_cold_rims(600, scans)
    image[200 : 200 + scans, pixels] = 50
    assert (run(image)[1][:, 3:5] == [0, 130]).all()


@pytest.mark.parametrize("seed", range(6))
def test_steel_that_shows_again_beyond_a_border_is_strip(seed):
    image = with_cold_rims(3000, seed)
    image[200:230, :6] = 50
    borders = run(image)[1][:, 3:5]
    assert borders[225, 0] == pytest.approx(6, abs=1)
    np.testing.assert_allclose(borders[330:], np.tile([0, 130], (2670, 1)), atol=1)


def test_a_head_that_widens_to_fill_the_view_leaves_no_steel_out():
    image = with_cold_rims(400, 0)
    for scan, cold in enumerate([65] * 100 + [32, 19, 9]):
        image[scan, :cold] = image[scan, -cold:] = 30 + np.random.default_rng(scan).standard_normal(cold)
    np.testing.assert_allclose(run(image)[1][112:, 3:5], np.tile([0, 130], (288, 1)), atol=1)


@pytest.mark.parametrize("seed", range(6))
def test_wide_gaps_that_come_and_go_follow_a_change(seed):
    image = strip([(700, "wedge", 8, 40), (1100, "crown", 12, 0)], seed=seed)
    lost = np.random.default_rng(seed).random((1500, 5)) < 0.25
    lost[:300] = lost[1099:1101] = False
    image[lost.repeat(26, axis=1)] = np.nan
    assert segment(image) == [pytest.approx(700, abs=4), pytest.approx(1100, abs=1)]


@pytest.mark.parametrize("seed", range(4))
def test_a_border_that_comes_into_view_over_a_warmer_floor_is_found(seed):
    shift = np.clip((np.arange(2000) - 400) / 100, 0, 8)
    floor = np.where(ACROSS < 0.5, 30.0, 85.0)
    image = strip(scans=2000, seed=seed, borders=(14 - shift, 130.5 - shift), floor=floor)
    np.testing.assert_allclose(run(image)[1][-1, 3:5], [6, 122.5], atol=1)


@pytest.mark.parametrize("beside", [-1, 1])
@pytest.mark.parametrize("dead", [15, 16, 47, 48, 127, 128])
def test_a_missing_reading_beside_a_dead_pixel_does_not_blind_the_detector(dead, beside):
    image = strip(STEP)
    image[:, dead], image[300, dead + beside] = 0, np.nan
    assert segment(image) == [700]


@pytest.mark.parametrize("seed", range(40))
def test_no_mix_of_bad_readings_spoils_a_zone_or_the_noise(seed):
    random = np.random.default_rng(seed)
    width = int(random.choice([4, 9, 26, 64, 130, 600]))
    image = np.round(
        strip(scans=800, width=width, seed=seed, borders=wandering(800, width) if seed % 2 else None)
    )
    image[:, random.integers(width, size=1 + width // 20)] = random.choice([0, 151, 400])
    for size in 1, 3, width // 3:
        lost = random.random((800, width // size + 1)) < random.choice([0.002, 0.03, 0.3])
        image[lost.repeat(size, axis=1)[:, :width]] = random.choice([np.nan, np.inf, 1e30])
    clean = CleanCoil(image, None, Scanner(width), Settings()).strip(Settings())
    seen = clean.notes["condition"][:800] == STRIP
    assert (
        seen.any() and np.isfinite(clean.zones[:800][seen]).all() and np.isfinite(clean.notes["noise"]).all()
    )


@pytest.mark.parametrize("noise", [0.15, 0.4])
@pytest.mark.parametrize("seed", range(4))
def test_a_steep_rim_that_rests_on_whole_degrees_or_lacks_a_reading_makes_no_spot(seed, noise):
    image = strip(STEP, width=26, seed=seed, noise=noise)
    image[:, [0, -1]] -= 45
    image[:, [1, -2]] -= 20
    image[:, [2, -3]] -= 8
    image[400, 0] = image[900, -1] = np.nan
    events = run(np.round(image + 400))[0]
    assert [edge.position for edge in of_kind(events, "edge")] == [700] and not of_kind(events, "spot")


@pytest.mark.parametrize("noise", [0.1, 0.25])
@pytest.mark.parametrize("dead", [0, 60, 129])
def test_a_dead_pixel_among_resting_ones_stays_bridged(dead, noise):
    for seed in range(4):
        image = np.round(strip(STEP, seed=seed, noise=noise))
        image[:, dead] = 0
        events = run(image)[0]
        assert [edge.position for edge in of_kind(events, "edge")] == [700] and not of_kind(events, "spot")


@pytest.mark.parametrize(("patch", "borders"), [(90, (70, 170)), (91, (0, 200))])
def test_a_warm_patch_is_floor_up_to_and_including_three_fifths_of_the_contrast(patch, borders):
    """Readings in whole degrees meet the bound exactly."""
    scan = np.full(200, 30, np.float32)
    scan[2:30], scan[70:170] = patch, 130
    segmenter = Segmenter(200)
    segmenter.push(np.tile(scan, (3, 1)))
    assert segmenter.borders == borders
