import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from coilscan.kernels import assess, consensus, segment
from coilscan.simulators import SimOptions, simulate_coil
from coilscan.stream.bench import quality
from coilscan.stream.bench.quality_peers import PEERS, Crop, Peer, skchange_detector

SEED = 11


def event(kind, position, detected_at=0):
    return SimpleNamespace(event=kind, position=position, detected_at=detected_at)


def test_only_a_warning_that_an_edge_follows_is_confirmed():
    upheld = event("warning", 1000)
    events = [
        *(event("warning", 990), event("warning_withdrawn", 990)),
        *(upheld, event("warning", 1100), event("edge", 1003)),
        event("edge", 2000),
    ]
    assert quality.confirmed_warnings(events) == [upheld]


def test_an_unwarned_change_has_an_infinite_delay():
    warnings = [event("warning", 498, 507), event("warning", 1980, 1990)]
    delays = [quality.warning_delay(position, warnings) for position in (500, 300, 2000)]
    assert delays == [7, math.inf, math.inf]


def test_each_purpose_has_coils_of_its_own():
    options = SimOptions(scans=10, width=1)
    ids = [
        coil.id
        for purpose in ("clean", "tuning clean")
        for coil in quality.coils_for(purpose, options, SEED, 3)
    ]
    assert len(set(ids)) == 6


def test_the_crop_holds_only_strip_and_scores_in_the_coils_own_scans():
    coil = simulate_coil(SimOptions(seed=SEED, preset="harsh", drops=0, steam=0))
    crop = Crop(coil, 1)
    assert crop.pixels.min() > 100
    assert crop.pixels.shape[1] > 65
    assert len(crop.pixels) > 9800
    numbered = replace(coil, image=np.arange(len(coil.image), dtype=np.float32)[:, None] + 0 * coil.image)
    rows = np.searchsorted(Crop(numbered, 1).pixels[:, 0], coil.positions)
    assert crop.ssr(rows) == pytest.approx(assess(coil.positions, consensus(coil.marks)).ssr, abs=0.02)


def test_the_crop_bridges_lost_packets_and_keeps_their_pixels():
    coil = simulate_coil(SimOptions(seed=SEED, scans=3000, nuisances=("lost_packets",)))
    pixels, read = Crop(coil, 1).pixels, ~np.isnan(coil.image)
    assert not read.all() and np.isfinite(pixels).all()
    np.testing.assert_array_equal(pixels[read], coil.image[read])


@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.module)
def test_tuning_makes_each_peer_good_on_a_clean_coil(peer):
    pytest.importorskip(peer.module)
    coil = simulate_coil(SimOptions(seed=SEED, scans=6000, width=32))
    crop = Crop(coil, 1)
    assert peer.ssr(crop, peer.tune([crop])) > 0.85 * crop.ssr(coil.positions)


def test_skchange_finds_what_it_would_with_its_own_l2_cost():
    scorers = pytest.importorskip("skchange.interval_scorers")
    from skchange.detectors import MovingWindow

    zones = Crop(simulate_coil(SimOptions(seed=SEED, scans=4000)), 1).zones(1)
    model = MovingWindow(scorers.CostChangeScore(scorers.L2Cost()), bandwidth=80, penalty=10 * 16)
    assert list(skchange_detector(zones, 80, 10).predict(zones)) == list(model.fit_predict(zones)) != []


def test_accuracy_sets_our_defaults_beside_truth_and_peers():
    blind = Peer("blind", "math", lambda crop: [], {})
    true, peer = quality.accuracy(SEED, 1, [blind, replace(blind, module="not_installed")], ["clean"])
    (coil,) = quality.coils_for("clean", SimOptions(), SEED, 1)
    ours, best = (assess(found, consensus(coil.marks)).ssr for found in (segment(coil.image), coil.positions))
    assert (true.ours, true.against, true.ratio) == pytest.approx((ours, best, ours / best))
    assert true.met == (ours >= 0.96 * best)
    assert (peer.against, peer.ratio, peer.met) == (0, None, True)


def test_kinds_that_were_trained_on_are_averaged_apart_and_a_blind_detector_misses_the_mean(monkeypatch):
    assert quality.score("flicker", SEED, 1, detect=lambda coil: coil.positions).share == 1
    first, second, third, left_out, taught, _ = quality.nuisances(
        SEED, 1, scenarios=["fumes", "popcorn", "flicker"]
    )
    assert (left_out.ours, taught.ours) == pytest.approx(((first.ratio + second.ratio) / 2, third.ratio))
    monkeypatch.setattr(quality, "segment", lambda image, **_: [])
    assert [row.met for row in quality.nuisances(SEED, 1, scenarios=["flicker"])] == [False, False, None]


def test_a_detector_that_fires_by_the_clock_misses_the_targets(monkeypatch):
    monkeypatch.setattr(quality, "segment", lambda image, **_: range(500, len(image), 5000))
    (false,) = quality.false_edges(SEED, 1)
    assert (false.ours, false.met) == (30, False)
    unpaired, *_ = quality.line_speed(SEED, 1)
    assert (unpaired.ours, unpaired.met) == (6, False)


def test_the_whole_run_judges_every_row():
    rows = list(quality.measure(SEED, coils=1, peers=[Peer("absent", "not_installed", list, {})]))
    assert len({row.what for row in rows}) == len(rows) == len(quality.SCENARIOS) + 3 + 1 + 2 + 6 + 6
    hardest, absent = (row for row in rows if row.met is None)
    assert "hardest" in hardest.what and "skipped" in absent.note
