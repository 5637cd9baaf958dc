import copy
import gc
import math
import tracemalloc

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coilscan.kernels import Segmenter, Settings, projection, segment, sweep
from support.strips import harsh, in_batches, of_kind, strip

CHANGES = [(300, "level", 6, 0), (620, "wedge", -4, 60), (900, "streak", 8, 0), (1200, "level", -5, 0)]
MODES = [
    {},
    {"length": 41},
    {"length": 101, "threshold": 1.0},
    {"length": 101, "threshold": 1.0, "clean": False},
    {"clean": False},
    {"algorithm": "fdog"},
    {"algorithm": "merge"},
]
modes = pytest.mark.parametrize("mode", MODES, ids=str)


@modes
def test_events_and_trace_do_not_depend_on_batching(mode):
    image = harsh(CHANGES, width=40)
    distance = np.cumsum(np.where((np.arange(1500) - 1000) % 1500 < 80, 0.0, 0.2))
    events, trace = in_batches(Segmenter(40, **mode), image, [1500], distance)
    assert of_kind(events, "edge")
    assert [event.detected_at for event in events] == sorted(event.detected_at for event in events)
    for sizes in [1], [7, 300, 2]:
        again, again_trace = in_batches(Segmenter(40, **mode), image, sizes, distance)
        assert again == events
        np.testing.assert_array_equal(again_trace, trace)
    pushed = Segmenter(40, **mode)
    assert pushed.push(image, distance) + pushed.finish() == [
        msgspec.structs.replace(edge, metres=None) for edge in of_kind(events, "edge")
    ]


@pytest.mark.parametrize("dtype", ["f4", "f8", ">i2"])
def test_pushing_one_scan_at_a_time_returns_each_edge_as_it_becomes_final(dtype):
    image = np.nan_to_num(harsh(CHANGES)).astype(dtype)
    image[1250:1400] = 0
    events, trace = in_batches(Segmenter(130, no_reading=0), image, [1500])
    segmenter, edges = Segmenter(130, no_reading=0), []
    for index, scan in enumerate(image):
        edges += [(index, edge) for edge in segmenter.push(scan)]
        assert segmenter.watermark == trace[index, 5]
    assert len(edges) == len(CHANGES)
    assert edges == [(edge.detected_at, edge) for edge in of_kind(events, "edge")]


@modes
def test_segment_and_sweep_give_the_streamed_edges(mode):
    for image in harsh(CHANGES), strip(CHANGES):
        events, _ = in_batches(Segmenter(130, **mode), image, [100])
        streamed = [edge.position for edge in of_kind(events, "edge")]
        assert segment(image, **mode) == streamed == sweep(image, [Settings(**mode)])[0]


def test_a_sweep_of_mixed_settings_keeps_their_order():
    image, distance = harsh(CHANGES), np.arange(1500) * 0.2
    mixed = [{"length": length, "threshold": level} for level in (0.3, 4.0) for length in (11, 81)]
    mixed += [*MODES, {"step": 0.5}, {"borders": (25, 100), "clean": False, "threshold": 2.0}]
    expected = [segment(image, distance=distance, **mode) for mode in mixed]
    assert sweep(image, [Settings(**mode) for mode in mixed], distance=distance) == expected


@settings(max_examples=60)
@given(
    st.sampled_from([*MODES[:5], {"length": 5, "threshold": 0.1}]),
    st.integers(1, 40),
    st.integers(0, 600),
    st.integers(0, 2**32),
)
def test_wild_data_keeps_every_promise(mode, width, scans, seed):
    random = np.random.default_rng(seed)
    image = random.standard_normal((scans, width)) * random.choice([0, 0.1, 3])
    for _ in range(random.integers(25)):
        scan, pixel = random.integers(scans + 1), random.integers(width) * random.integers(2)
        rows, columns = (
            slice(scan, scan + 2 ** random.integers(10)),
            slice(pixel, pixel + 3 ** random.integers(5)),
        )
        image[rows, columns] += random.choice([1, -3, 20, -100, 100, 1e12, 1e30, np.nan, np.inf])
    events, trace = in_batches(Segmenter(width, **mode), image, [int(random.integers(1, 50))])
    assert events == in_batches(Segmenter(width, **mode), image, [601])[0]
    edges = of_kind(events, "edge")
    positions = [edge.position for edge in edges]
    assert positions == sorted(set(positions)) == segment(image, **mode)
    assert (np.diff(trace[:, 5]) >= 0).all()
    for edge in edges:
        assert 0 < edge.position <= edge.detected_at < scans
        assert edge.position >= trace[edge.detected_at - 1, 5]
    limits = [(part.start, part.stop) for part in of_kind(events, "segment")]
    assert limits == (list(zip([0, *positions], [*positions, scans], strict=True)) if scans else [])
    for event in events:
        assert all(
            math.isfinite(value) for value in msgspec.structs.astuple(event) if isinstance(value, float)
        )
    assert all(0 <= spot.start < spot.stop <= scans for spot in of_kind(events, "spot"))


@pytest.mark.parametrize("mode", MODES[:4], ids=str)
def test_an_edge_is_final_within_the_length_and_eight_scans(mode):
    segmenter = Segmenter(130, **mode)
    edges = segmenter.push(strip(CHANGES))
    assert len(edges) == len(CHANGES)
    for edge, (position, _, _, ramp) in zip(edges, CHANGES, strict=True):
        assert edge.detected_at <= position + ramp // 2 + segmenter.settings.window + 8


@modes
@pytest.mark.parametrize("gap", [5, 3000])
def test_skipping_is_feeding_empty_scans(mode, gap):
    image = strip(CHANGES, width=20)
    whole = np.concatenate([image[:750], np.full((gap, 20), np.nan, np.float32), image[750:]])
    segmenter = Segmenter(20, **mode)
    events = (
        segmenter.feed(image[:750]) + segmenter.skip(gap) + segmenter.feed(image[750:]) + segmenter.close()
    )
    expected, _ = in_batches(Segmenter(20, **mode), whole, [500])
    assert [(event.event, event.detected_at) for event in events] == [
        (e.event, e.detected_at) for e in expected
    ]
    assert [edge.position for edge in of_kind(events, "edge")] == segment(whole, **mode)


def test_a_vast_gap_keeps_its_positions():
    segmenter, image = Segmenter(130), strip([(300, "level", 5, 0)], 600)
    events = segmenter.feed(image) + segmenter.skip(10**12) + segmenter.feed(image + 20)
    assert [edge.position for edge in of_kind(events, "edge")] == [300, 10**12 + 900]
    assert 10**12 + 900 < segmenter.watermark == segmenter.trace[-1, 5] < segmenter.count == 10**12 + 1200


@pytest.mark.parametrize("mode", [MODES[0], MODES[3]], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "u8", "f2", "f4", ">f4", "f8", "g"])
def test_every_real_type_and_layout_gives_the_same_edges(dtype, mode):
    image = np.round(strip(CHANGES, width=21))
    expected, typed = segment(image, **mode), image.astype(dtype)
    locked = copy.copy(typed)
    locked.setflags(write=False)
    assert len(expected) == len(CHANGES)
    for layout in locked, np.asfortranarray(typed), np.repeat(typed, 2, axis=1)[:, ::2]:
        assert segment(layout, **mode) == expected
    segmenter = Segmenter(21, **mode)
    assert [edge.position for edge in segmenter.push(typed) + segmenter.finish()] == expected


@pytest.mark.parametrize("mode", [MODES[0], MODES[3]], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_no_copy_is_made_of_the_whole_image(order, mode):
    image = np.zeros((40_000, 256), np.int16, order)
    segment(image[:10], **mode)
    tracemalloc.start()
    segment(image, **mode)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 4


def test_memory_is_flat():
    segmenter, image = Segmenter(130), strip([(300, "level", 5, 0), (900, "level", -5, 0)])
    for _ in range(12):  # past the first search for waves, which fills caches
        segmenter.feed(image)
    tracemalloc.start()
    edges = sum(len(of_kind(segmenter.feed(image), "edge")) for _ in range(40))
    gc.collect()  # Python's free lists count as held, and their size depends on the tests before
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert edges == 80
    assert held < 2 * segmenter.trace.nbytes


def test_counts_with_a_scale_are_judged_in_degrees():
    image = strip(CHANGES)
    counts = np.round((image - 100) * 100).astype(np.uint16)
    counts[::50, 7] = 0
    for mode in MODES[0], MODES[2], MODES[3]:
        scaled = Segmenter(130, scale=0.01, offset=100, no_reading=0, calibration=2.0, **mode)
        events, _ = in_batches(scaled, counts, [400])
        assert [edge.position for edge in of_kind(events, "edge")] == pytest.approx(
            segment(image, **mode), abs=1
        )
        assert of_kind(events, "edge")[0].strength == pytest.approx(6, abs=0.3)
        assert of_kind(events, "segment")[0].mean == pytest.approx(image[:300].mean() + 2, abs=0.02)


def test_the_trace_holds_the_projection_at_its_own_scan():
    image = strip(CHANGES)
    _, trace = in_batches(Segmenter(130, length=41, threshold=2.0, clean=False), image, [333])
    np.testing.assert_array_equal(trace[:, 0], np.arange(1500) - 20)
    np.testing.assert_allclose(trace[20:, 1], projection(image, 41)[:-20], rtol=1e-9)
    assert (trace[:, 2:5] == [2.0, 0, 130]).all()


def test_one_dimension_is_a_scan_to_push_and_a_column_to_segment():
    segmenter = Segmenter(3)
    assert segmenter.push([1.0, 2.0, 3.0]) == segmenter.push(np.empty((0, 3))) == []
    assert segmenter.count == 1
    assert segment([0] * 200 + [1] * 200) == [200]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Segmenter(0), "width must be 1 to 16,384"),
        (lambda: Segmenter(10**9), "width must be 1 to 16,384"),
        (lambda: Segmenter(16_384, length=16_385), "over the limit"),
        (lambda: Segmenter(8, length=10**9 + 1), "length must be an odd whole number"),
        (lambda: Segmenter(8, length=20), "length must be an odd"),
        (lambda: Segmenter(8, length=21.0), "length must be an odd"),
        (lambda: Segmenter(8, threshold=0), "threshold must be a number above 0"),
        (lambda: Segmenter(8, threshold=math.nan), "threshold must be"),
        (lambda: Segmenter(8, step=-1), "step must be"),
        (lambda: Segmenter(8, algorithm="sobel"), "algorithm must be one of boxcar"),
        (lambda: Segmenter(8, borders=(5, 2)), "borders must be two pixel numbers"),
        (lambda: Segmenter(8, borders=(2, 9)), "do not fit in a scan of 8 pixels"),
        (lambda: Segmenter(8, scale=0), "scale must be"),
        (lambda: Segmenter(8, clip=(5, 1)), "clip must be"),
        (lambda: Segmenter(3, places=[1, 3, 2]), "places must be 3 ascending"),
        (lambda: Segmenter(8).push(np.zeros((4, 9))), r"8 pixels .* not \(4, 9\)"),
        (lambda: Segmenter(2).push([[1, 2], [3]]), "rows of equal length"),
        (lambda: Segmenter(2).push([[1, 2]], distance=[1, 2]), "one number for each of the 1 scans"),
        (lambda: Segmenter(2).skip(-1), "count must be"),
        (lambda: segment(np.zeros((3, 3, 3))), r"must be \(scans, pixels\)"),
        (lambda: segment(np.zeros((3, 3), complex)), "real numbers"),
        (lambda: segment([["a"]]), "real numbers"),
        (lambda: segment(np.zeros((3, 3)), step=1.0), "needs each scan's distance"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_segmenter_serves_one_coil_in_one_way():
    segmenter = Segmenter(2)
    segmenter.push([1, 2])
    with pytest.raises(ValueError, match="began with push"):
        segmenter.feed([1, 2])
    segmenter.finish()
    with pytest.raises(ValueError, match="has ended"):
        segmenter.push([1, 2])
