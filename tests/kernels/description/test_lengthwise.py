import tracemalloc

import numpy as np
import pytest
from pytest import approx

from coilscan.kernels import Segmenter
from coilscan.kernels.description.limits import Limit
from coilscan.kernels.description.rolls import Roll
from coilscan.kernels.description.spot_trains import Repeat, merge_repeats
from coilscan.kernels.events import Spot
from coilscan.simulators import SimOptions, simulate_coil
from support.describing import describe, only, run, steady

RAMP = np.cumsum(np.linspace(0.13, 0.26, 6000))
ROLLS = {"F5": Roll(diameter_mm=700, reduction=0.5), "F1": Roll(diameter_mm=830, reduction=0.75)}


def spots_at(metres, across=(0.2, 0.3)):
    return [Spot(int(at), int(at) + 2, 8.0, int(at) + 12, across) for at in RAMP.searchsorted(metres)]


def among(*spots):
    cuts = sorted((spot for some in spots for spot in some), key=lambda spot: spot.detected_at)
    return only("periodic", describe(steady(6000, 6), None, cuts, options={"rolls": ROLLS}, distance=RAMP))


def test_a_train_of_spots_is_one_finding_despite_gaps_and_other_spots():
    random = np.random.default_rng(0)
    train = np.arange(100, 1100, 10.4)
    [found] = among(spots_at(train[random.random(len(train)) < 0.7]), spots_at(random.uniform(0, 1150, 60)))
    assert (found.kind, found.roll, found.amplitude, found.across) == ("spots", "F1", 8, (0.2, 0.3))
    assert found.period_metres == approx(10.4, rel=0.001)


def test_two_rolls_give_two_findings():
    found = among(spots_at(np.arange(3, 1100, 10.4)), spots_at(np.arange(500, 900, 4.4), (0.7, 0.8)))
    assert {each.roll: each.period_metres for each in found} == approx({"F1": 10.4, "F5": 4.4}, rel=0.001)


@pytest.mark.parametrize("count", [6, 20, 100, 500])
def test_spots_at_random_are_no_train(count):
    for seed in range(5):
        assert among(spots_at(np.random.default_rng(seed).uniform(0, 1150, count))) == []


@pytest.mark.parametrize("period", [1.5, 4.4, 37.0])
def test_a_wave_keeps_its_period_in_metres_while_the_speed_doubles(period):
    image = simulate_coil(SimOptions(seed=2, scans=6000, width=60)).image
    image[:, 40:] += 1.5 * np.sin(2 * np.pi * RAMP / period)[:, None]
    [found] = only("periodic", run(image, None, RAMP, rolls=ROLLS))
    assert (found.kind, found.across, found.roll) == ("wave", (4 / 6, 1), "F5" if period == 4.4 else None)
    assert (found.period_metres, found.amplitude) == (approx(period, rel=0.01), approx(1.5, rel=0.2))


def test_without_metres_the_period_is_in_scans():
    image = steady(3000) + np.sin(2 * np.pi * np.arange(3000) / 52)[:, None]
    [found] = only("periodic", run(image))
    assert (found.period, found.period_metres) == (approx(52, rel=0.01), None)


def sine(period, amplitude, scans=9000):
    return amplitude * np.sin(2 * np.pi * np.arange(scans) / period)[:, None]


def noisy(image, width=24, noise=0.1):
    return 600 + image + np.random.default_rng(0).normal(0, noise, (len(image), width))


def findings(image):
    return [(each.kind, each.period, each.amplitude) for each in only("periodic", run(image))]


def like(kind, period, amplitude):
    return kind, approx(period, rel=0.01), approx(amplitude, rel=0.15)


@pytest.mark.parametrize("width", [1, 24])
@pytest.mark.parametrize(("period", "amplitude"), [(9.1, 15), (18.7, 15), (55.9, 5), (189.5, 2), (512.2, 8)])
def test_a_wave_in_quiet_whole_degrees_is_one_wave_and_holds_the_coil(period, amplitude, width):
    image = noisy(sine(period, amplitude), width).round()
    assert findings(image) == [like("wave", period, amplitude)]
    assert run(image, {"periodic": Limit(high=0.8 * amplitude)})[-1].verdict == "hold"


@pytest.mark.parametrize(("slow", "quick"), [(610, 230), (300, 37), (50, 25.4)])
def test_a_deep_wave_is_not_hidden_by_a_quicker_one(slow, quick):
    image = noisy(sine(slow, 8) + sine(quick, 4), noise=0.5)
    assert findings(image) == [like("wave", slow, 8), like("wave", quick, 4)]


def test_a_deep_wave_is_not_hidden_by_a_faint_sharp_mark():
    image = noisy(sine(410, 8) + 1.5 * (np.arange(9000) % 73 < 5)[:, None], noise=1.0)
    assert findings(image) == [like("wave", 410, 8), like("spots", 73, 1.5)]


@pytest.mark.parametrize(("start", "stop"), [(0, 4000), (4000, 8000), (8000, 12_000)])
def test_a_wave_on_a_part_of_the_coil_has_its_depth_and_its_place(start, stop):
    wave = np.zeros((12_000, 1))
    wave[start:stop] = sine(310, 8, stop - start)
    events = run(noisy(wave, noise=1.0), {"periodic": Limit(high=6)})
    [found] = only("periodic", events)
    assert (found.kind, found.period, found.amplitude) == like("wave", 310, 8)
    assert (found.start, found.stop) == approx((start, stop), abs=1000)
    assert events[-1].verdict == "hold"


def test_a_lopsided_wave_is_a_wave_of_half_its_swing():
    shape = sine(300, 5) + np.roll(sine(150, 1.5), 20) + sine(100, 0.5)
    assert findings(noisy(shape)) == [like("wave", 300, np.ptp(shape) / 2)]


def test_of_two_findings_with_one_period_the_deeper_stands():
    spots, wave = (Repeat(*each, (0, 1), 0, 1000, 21) for each in [("spots", 50, 2), ("wave", 50.1, 9)])
    assert merge_repeats([spots, wave]) == [wave]
    assert merge_repeats([spots, wave._replace(amplitude=1)]) == [spots]


def test_a_limit_raises_its_alarm_in_mid_coil_and_holds_the_coil():
    image = steady(6000)
    image[RAMP % 10.4 < 0.5, 20:30] += 12
    events = run(image, {"periodic": Limit(high=5)}, RAMP, rolls=ROLLS)
    [alarm], [found], summary = only("alarm", events), only("periodic", events), events[-1]
    assert alarm.detected_at < 2100 and "every 10.40 m (roll F1)" in alarm.message
    assert found.period_metres == approx(10.4, rel=0.01)
    assert summary.verdict == "hold" and "roll F1" in summary.reasons[0]
    assert run(image, {"periodic": Limit(high=20)}, RAMP)[-1].verdict == "release"


def test_forty_steady_coils_give_no_finding():
    for index in range(40):
        options = SimOptions(seed=5, scans=4000, width=64, preset=("clean", "harsh")[index % 2], roll_marks=0)
        coil = simulate_coil(options, index)
        assert only("periodic", run(coil.image, None, coil.distance)) == []


def test_a_coil_of_500_000_scans_takes_bounded_memory():
    segmenter = Segmenter(12, limits={"mean": Limit(high=170)})
    image = steady(10_000, 12) + np.sin(2 * np.pi * np.arange(10_000) / 50)[:, None].astype(np.float32)
    for part in range(50):
        if part == 10:
            tracemalloc.start()
        segmenter.feed(image + part / 10, (np.arange(10_000) + part * 10_000) * 0.2)
    held = tracemalloc.get_traced_memory()[0] - segmenter.trace.nbytes
    tracemalloc.stop()
    events = segmenter.close()
    [found] = only("periodic", events)
    assert held < 200_000
    assert (found.period_metres, found.stop_metres) == approx((10, 100_000), rel=0.001)
    assert events[-1].profile_along == approx(150 + np.arange(100) // 2 / 10, abs=0.1)


@pytest.mark.parametrize(("metres", "mirror", "wet"), [(0.1, False, 0), (1.0, True, 0), (0.5, False, 200)])
def test_a_cold_mark_as_short_as_a_drop_holds_the_coil(metres, mirror, wet):
    image = simulate_coil(SimOptions(seed=3, scans=6000, width=128, drops=wet)).image
    image[metres > RAMP % 10.4, 32:48] -= 15
    counts = np.rint(image * 10).astype(np.uint16)
    events = run(counts, {"periodic": Limit(high=5)}, RAMP, rolls=ROLLS, mirror=mirror, scale=0.1)
    [found] = only("periodic", events)
    assert (found.kind, found.roll, found.period_metres) == ("spots", "F1", approx(10.4, rel=0.001))
    assert found.amplitude == approx(15, abs=2)
    assert found.across == approx((0.625, 0.75) if mirror else (0.25, 0.375), abs=0.04)
    assert events[-1].verdict == "hold" and only("alarm", events)[0].detected_at < 2100


def test_two_cold_marks_on_one_track_are_two_findings():
    image = steady(6000, 64)
    image[(RAMP % 10.4 < 0.4) | (RAMP % 7.3 < 0.4), 20:26] -= 15
    periods = sorted(each.period_metres for each in only("periodic", run(image, None, RAMP)))
    assert periods == approx([7.3, 10.4], rel=0.001)


@pytest.mark.parametrize("drops", [150, 500])
def test_showers_of_drops_are_no_mark(drops):
    for index in range(4):
        options = SimOptions(seed=6, scans=5000, width=64, preset="harsh", roll_marks=0, drops=drops)
        coil = simulate_coil(options, index)
        assert only("periodic", run(coil.image, None, coil.distance)) == []


def test_the_troughs_of_a_wave_are_no_cold_marks():
    coil = simulate_coil(SimOptions(seed=11, nuisances=("vibration",), drops=5))
    assert [each.kind for each in only("periodic", run(coil.image, None, coil.distance))] == ["wave"]
