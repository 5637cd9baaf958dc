import numpy as np
import pytest

from coilscan.kernels import segment
from support.assessment import write_stepped_coil
from support.commands import coilscan, events, only, refusal

MARKS = {"ann": [198, 500], "bo\x1b[2J": [200, 500], "cy": [202, 700]}


def test_every_part_of_the_score_is_explained(tmp_path):
    path = write_stepped_coil(tmp_path, "c1", marks=MARKS)
    stream = events("score", path, "--found", "200,350,800")
    (score,), (pair,) = only("score", stream), only("pair", stream)
    assert (score["ssr"], score["ossr"], score["ussr"], score["final"]) == (0.25, 0.5, 0.5, True)
    assert (pair["ideal"], pair["found"], pair["distance"], pair["membership"]) == (200, 200, 0, 1)
    assert (pair["tolerance"], pair["reach"]) == pytest.approx(
        (1.5332 * 2 / 3**0.5, 4.6041 * 2 / 3**0.5), 1e-4
    )
    assert [miss["ideal"] for miss in only("miss", stream)] == [500]
    assert [edge["position"] for edge in only("false_edge", stream)] == [350]
    assert [group["marks"] for group in only("minority", stream)] == [{"cy": 700}]
    assert [expert["name"] for expert in only("expert", stream)] == list(MARKS)
    assert [event["seq"] for event in stream] == list(range(len(stream)))

    done = coilscan("score", path, "--found", "200,350,800")
    for words in ("SSR 0.250", "±1.8", "missed", "false edge", "cy at 700", "human level", "not the steel"):
        assert words in done.stdout
    assert "\x1b" not in done.stdout
    assert "neither end of a coil is an edge" in done.stderr


def test_a_test_set_goes_on_past_unmarked_and_unreadable_coils(tmp_path):
    path = write_stepped_coil(tmp_path, "a")
    write_stepped_coil(tmp_path, "b", marks={"ann": [200]})
    (tmp_path / "broken.npy").write_bytes(b"\x93NUMPY")
    np.save(tmp_path / "unmarked.npy", np.load(path))
    stream = events("score", tmp_path, "--length", 41, "--threshold", 2, status=2)
    edges = [edge["position"] for edge in only("edge", stream) if edge["coil"] == "a"]
    assert edges == list(segment(np.load(path), length=41, threshold=2)) == [200, 500]
    assert {score["coil"]: score["ssr"] for score in only("score", stream)} == {
        "a": 1,
        "b": 0.5,
        "unmarked": None,
    }
    unscored = only("score", stream)[-1]
    assert "unmarked.marks.csv" in unscored["reason"]
    assert 0.99 < unscored["segment_uniformity"] < 1
    (total,) = only("test_set", stream)
    assert (total["ssr"], total["mean"], *total["interval"]) == pytest.approx((0.5**0.5, 0.75, 0.5, 1))
    assert (total["coils"], total["unscored"], total["unreadable"], total["zeros"]) == (2, 1, 1, 0)


def test_it_agrees_with_the_live_line_on_a_real_series(tcpd):
    flags = (tcpd / "well_log.csv", "--length", 11, "--threshold", 6000)
    live, offline = events("run", *flags, "--speed", "max"), events("score", *flags)

    def essence(stream):
        edges = [(edge["position"], edge["detected_at"], edge["strength"]) for edge in only("edge", stream)]
        return edges, [only("score", stream)[-1][key] for key in ("ssr", "ossr", "ussr", "position", "final")]

    assert essence(live) == essence(offline)
    assert only("score", offline)[-1]["ssr"] > 0


def test_mistakes_get_one_line(tmp_path):
    assert "no coil" in refusal("score", tmp_path)
    path = write_stepped_coil(tmp_path, "c1")
    assert "c1.npy: the found edge at 900 lies outside" in refusal("score", path, "--found", 900)
    assert "edges.csv" in refusal("score", path, "--found", tmp_path / "edges.csv")
    (tmp_path / "c1.marks.csv").write_text("expert,position\nann,soon\n")
    assert "c1.marks.csv" in refusal("score", path, "--found", 200)
