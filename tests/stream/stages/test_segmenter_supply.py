import itertools

import pytest

from coilscan.kernels import Segmenter
from coilscan.stream.stages import segmenter_supply
from coilscan.stream.stages.segmenter import SegmenterStage
from coilscan.stream.stages.segmenter_supply import MANY_SCANNERS
from coilscan.stream.wire.codec import decode, encode
from support.messages import coil_messages, steps

IMAGE = steps(edges=[150], scans=300)
SETTINGS = {"clean": True, "limits": {"mean": {"high": 155}}}


@pytest.fixture
def made(monkeypatch):
    """Gets an entry for each Segmenter that is made."""
    widths = []

    def counted(width, **keywords):
        widths.append(width)
        return Segmenter(width, **keywords)

    monkeypatch.setattr(segmenter_supply, "Segmenter", counted)
    return widths


def answers(stage, messages, origin=0):
    received = [decode(encode(message))[0][1] for message in messages]
    return [encode(answer) for message in received for answer in stage.handle(message, 0, origin)]


def stage_after_a_coil(scanners):
    """It has had time to make a spare for each scanner."""
    stage, seconds = SegmenterStage(), itertools.count(1)
    coils = [
        coil_messages(IMAGE, origin + 1, scanner=str(origin), settings=SETTINGS) for origin in range(scanners)
    ]
    for origin, messages in enumerate(coils):
        answers(stage, messages[:-1], origin)
    for _ in range(2 * scanners):
        stage.follow_up(next(seconds) * 10**9)
    answers(stage, coils[0][-1:])
    return stage


@pytest.mark.parametrize(
    ("image", "start", "made_at_its_start"),
    [
        (IMAGE, {}, 0),
        (IMAGE[:, :5], {}, 1),
        (IMAGE, {"offset": 3.0}, 1),
        (IMAGE, {"settings": SETTINGS | {"limits": {"mean": {"high": 140}}}}, 1),
        (IMAGE, {"settings": SETTINGS | {"clean": 1}}, 0),
    ],
    ids=["alike", "width", "offset", "limit", "refused"],
)
def test_a_spare_serves_only_a_coil_like_the_last_and_changes_no_result(
    made, image, start, made_at_its_start
):
    stage = stage_after_a_coil(MANY_SCANNERS + 1)
    assert len(made) == 2 * (MANY_SCANNERS + 1)
    made.clear()
    messages = coil_messages(image, 99, **{"scanner": "0", "settings": SETTINGS} | start)
    given = answers(stage, messages)
    assert len(made) == made_at_its_start
    assert given == answers(SegmenterStage(), messages)


def test_a_few_scanners_get_no_spares(made):
    stage_after_a_coil(MANY_SCANNERS)
    assert len(made) == MANY_SCANNERS


def test_coils_that_follow_each_other_share_memory_and_nothing_else():
    def events(segmenter, *parts):
        return [event for part in parts for event in segmenter.feed(part)] + segmenter.close()

    later, width = IMAGE[::-1] + 20, IMAGE.shape[1]
    running, spare = Segmenter(width), Segmenter(width)
    memory = running.prepare()
    head = running.feed(IMAGE[:200])
    assert spare.prepare(memory) is memory
    assert head + events(running, IMAGE[200:]) == events(Segmenter(width), IMAGE)
    assert events(spare, later) == events(Segmenter(width), later)
    assert Segmenter(width + 16).prepare(memory) is not memory
