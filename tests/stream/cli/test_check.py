import re

import numpy as np
import pytest
import zmq

from coilscan.simulators.mp150 import Emulator, Mp150
from coilscan.stream.sources.publisher import Publisher
from coilscan.stream.wire.addresses import free_port, loopback
from support.commands import coilscan, events, refusal
from support.lines import Running
from support.scanner import view


def test_a_scanner_with_no_strip_in_view_still_shows_its_profile_and_rate():
    with Emulator(Mp150()) as emulator:
        (found,) = events("check", emulator.url, "--mp150-rate", 50, "--mp150-range", "100,300")
    assert (found["strip"], found["borders"], found["range"]) == (False, None, pytest.approx([100, 300]))
    assert found["profile"] == [100] * 128 and found["clipped_low"] == 1
    assert found["scans"] > 10 and found["rate_hz"] > 0


def test_a_strip_shows_its_borders_and_its_clipped_pixels():
    coil = view(5000, strip=150)
    coil[:, 60:64] = 400
    with Emulator(Mp150([coil], floor_lines=0, speed=1.0)) as emulator:
        text = coilscan("check", emulator.url, "--mp150-range", "20,200").stdout
    assert "128 pixels of uint16 from 20 to 200 °C" in text
    left, right = re.search(r"borders +pixels ([\d.]+) to ([\d.]+)", text).groups()
    assert (float(left), float(right)) == pytest.approx((20, 108), abs=1.5)
    assert "3.1% at the top of the range (pixels 60-63)" in text
    assert "200 °C │" in text and "█" in text


def test_a_file_shows_its_middle(tmp_path):
    coil = np.concatenate([view(300), view(400, strip=150), view(300)]).astype(np.float32)
    coil[:, 7] = np.nan
    np.save(tmp_path / "coil.npy", coil)
    (found,) = events("check", tmp_path / "coil.npy", "--rate", 250)
    assert (found["coil"], found["position"], found["rate_hz"]) == ("coil", 500, 250)
    np.testing.assert_allclose(np.array(found["profile"], float), coil[500], atol=0.006)
    assert found["borders"] == pytest.approx([20, 108], abs=1.5)
    assert (found["no_reading_pixels"], found["clipped_high"]) == ([7], None)


def test_a_log_is_read_without_taking_the_segmenters_place():
    with Publisher(loopback(0)) as camera:
        camera.start_coil("a\x1b[2J", width=1)
        camera.send(np.ones((40, 1)), times_ns=10**18 + np.arange(40) * 10**7)
        camera.end_coil()
        text = coilscan("check", camera.address).stdout
        assert camera._node._producer.congested, "it must still be waiting for its segmenter"
        camera.close(0)
    assert "100.0 scans a second; 40 read" in text and "NOT LIVE" in text and "\x1b" not in text


def test_watch_goes_on_and_shows_a_scanner_that_has_gone():
    with Emulator(Mp150()) as emulator:
        watching = Running("check", emulator.url, "--watch")
        watching.wait_for("check", alarms={})
    with watching:
        count = 1
        while "scanner: unreachable" not in watching.wait_for("check", count)["alarms"]:
            count += 1


def test_a_source_that_gives_nothing_is_an_error_that_says_why():
    def failure(source):
        (line,) = coilscan("check", source, "--timeout", 0.5, status=1).stderr.splitlines()
        return line

    assert "Connection refused" in failure(f"mp150://127.0.0.1:{free_port()}")
    with zmq.Context() as context, context.socket(zmq.PUB) as silent:
        assert "no scan came from" in failure(loopback(silent.bind_to_random_port("tcp://127.0.0.1")))
    assert "missing.npy" in refusal("check", "missing.npy")
