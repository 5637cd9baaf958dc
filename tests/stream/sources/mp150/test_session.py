import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilscan.simulators.mp150 import Fault, Mp150
from coilscan.stream.errors import InputError
from coilscan.stream.sources.mp150.faults import ScannerFault, error_alarms
from coilscan.stream.sources.mp150.options import Mp150Options, host_and_port
from coilscan.stream.sources.mp150.session import STALL_S
from coilscan.stream.sources.mp150.startup import Startup, frame
from coilscan.stream.sources.options import Cutting
from support.scanner import converse, view

COIL = view(100, strip=150)


def scanner(*faults, coils=(COIL,), **options):
    """Its first coil is lines 30 to 129."""
    return Mp150(coils, floor_lines=30, faults=faults, **options)


def start_up(answers):
    """Against a scanner that gives these answers, and acknowledges all else."""
    usual = {"GES": b"\x06" + frame("ES0"), "GID": b"\x15", "GFQC": b"\x15"}
    usual |= {"GRB": b"\x06" + frame("RB0020"), "GRF": b"\x06" + frame("RF0350")}
    usual |= {"GVM": b"\x15", "GTA": b"\x15", "GAC": b"\x15", "GSE0": b"\x06" + frame("SE0950")}
    replies = {frame(text): answer for text, answer in (usual | answers).items()}
    replies |= {b"": b"", b"\x1b": b"", b"\x02": b"\x16"}
    startup, answer = Startup(Mp150Options()), b""
    for tick in range(2000):
        if startup.format:
            return startup.format
        request = startup.receive(answer[:1], tick / 50)
        answer = answer[1:] + replies.get(request, b"\x06")
    raise AssertionError("the start-up neither ended nor failed")


def test_a_frame_is_as_in_the_manual():
    assert frame("AR") == bytes.fromhex("01 41 52 04 98")


def test_the_start_up_sets_all_that_matters_and_saves_nothing():
    device = scanner(coils=())
    converse(device, 2, mp150_range=(50, 300), mp150_view=45, mp150_pixels=256, mp150_rate=80, emissivity=0.3)
    assert " ".join(device.commands) == (
        "<stop> GES GID GVM GRB GRF DMWT2 SB00050 ST00300 VF1 PM3 FQ080 AV0 LM9 LC001 ZM00 RMB PMX 3 1 LM13 "
        "MR0 SE0300 SE1300 SE2300 SE3300 EMV off ESrc I GSE0 GTA GAC GFQC <start>"
    )


@pytest.mark.parametrize("mode", ["B", "W", "WT2"])
@pytest.mark.parametrize("piece_bytes", [1, 101, 1 << 30])
def test_coils_arrive_as_they_were_sent_whole_or_in_pieces(mode, piece_bytes):
    device = scanner(coils=[COIL, COIL[:40] + 20])
    coils, session, alarms = converse(device, 2, piece_bytes, mp150_mode=mode)
    assert (alarms, session.damaged, len(coils)) == ({}, 0, 2)
    for coil, sent in zip(coils, device.sent, strict=True):
        np.testing.assert_array_equal(coil.samples, sent.samples)
        np.testing.assert_allclose(
            coil.samples * coil.start.scale + coil.start.offset, sent.celsius, rtol=1e-6
        )
        assert coil.end.complete and coil.end.scans == len(sent.samples)


@pytest.mark.parametrize(
    "quirk", [{"left_running": True, "trailing_s": 0.45}, {"firmware": "3.20"}, {"model_range": (0, 1200)}]
)
def test_scanners_differ(quirk):
    device = scanner(speed=1.0, **quirk)
    (coil,), _, alarms = converse(device, 4)
    np.testing.assert_allclose(coil.samples * coil.start.scale + coil.start.offset, COIL, atol=0.02)
    np.testing.assert_allclose(np.diff(coil.times_ns), 10**7, rtol=0.05)
    assert not alarms


def test_the_trigger_cuts_a_coil_that_looks_like_floor():
    (coil,), _, _ = converse(scanner(coils=[view(100)]), cutting=Cutting(cut="trigger"))
    assert coil.end.scans == 100 and coil.end.complete


@pytest.mark.parametrize("counter_order", "<>")
def test_damaged_and_missing_lines_are_counted_and_keep_their_positions(counter_order):
    faults = [Fault(50, "drop", count=9), Fault(60, "insert", count=5), Fault(70, "marker")]
    device = scanner(*faults, Fault(80, "damage"), Fault(90, "skip", count=7), counter_order=counter_order)
    (coil,), session, alarms = converse(device)
    lost = {20, 30, 50, *range(60, 67)}
    assert coil.indices == [index for index in range(100) if index not in lost]
    np.testing.assert_array_equal(coil.samples, device.sent[0].samples[coil.indices])
    assert (session.damaged, list(alarms)) == (len(lost), ["scanner: damaged lines"])


def celsius(coil):
    return coil.samples * coil.start.scale + coil.start.offset


@pytest.mark.parametrize("left", ["AV10", "MR1", "SE0500", "EMV all 0.5", "ESrc E"])
def test_what_the_last_client_set_changes_no_reading_and_no_time(left):
    lopsided = view(100, strip=150, borders=(10, 60))
    device = scanner(coils=[lopsided], speed=1.0, left_set=[left], emissivities=[0.9])
    (coil,), _, alarms = converse(device, 4, emissivity=0.9)
    np.testing.assert_allclose(celsius(coil), lopsided, atol=0.02)
    np.testing.assert_allclose(np.diff(coil.times_ns), 10**7, rtol=0.05)
    assert (coil.start.device["emissivity"], alarms) == (0.9, {})


def test_without_a_setting_the_scanners_own_emissivity_is_kept_and_recorded():
    (coil,), _, _ = converse(scanner(left_set=["SE0000", "AC1", "A40.5"], emissivities=[1.0]))
    np.testing.assert_allclose(celsius(coil), COIL, atol=0.02)
    assert {"emissivity": 1, "background": 40.5, "firmware": "3.48"}.items() <= coil.start.device.items()


@pytest.mark.parametrize(
    ("answer", "emissivity"),
    [("SE0300", 0.3), ("SE0 0.35", 0.35), ("0.950", 0.95), ("SE0000", 1), ("1.000", 1)],
)
def test_an_emissivity_is_read_in_either_notation(answer, emissivity):
    assert start_up({"GSE0": b"\x06" + frame(answer)}).device["emissivity"] == emissivity


def test_surplus_samples_are_averaged_which_lowers_the_noise():
    (coil,), _, _ = converse(scanner(coils=[view(100, strip=150, width=4096, borders=(0, 4096), noise=1)]))
    assert celsius(coil).std() == pytest.approx(0.5**0.5, rel=0.05)


def test_firmware_without_a_counter_or_pmx_still_gives_lines_and_the_coil_says_so():
    format = start_up({"LM13": b"\x15", "PMX 2 1": b"\x15"})
    assert format.size_bytes == 270
    assert (format.device["line_counter"], format.device["surplus_samples"]) == (False, "dropped")


def test_a_lasting_error_bit_5_stops_nothing():
    (coil,), _, alarms = converse(scanner(errors=1 << 5, errors_last_s=1e9, speed=1.0), 4)
    assert coil.end.complete and not alarms


def test_an_error_bit_in_the_lines_is_alarmed_while_they_go_on():
    (coil,), _, alarms = converse(scanner(Fault(80, "error", bits=1 << 3), speed=1.0), 4)
    assert coil.end.complete and list(alarms) == ["scanner: warming up"]


def test_a_short_stall_loses_nothing():
    (coil,), _, alarms = converse(scanner(Fault(80, "stall", seconds=1.5)), 5)
    assert (coil.indices, coil.end.complete, alarms) == ([*range(100)], True, {})


def test_a_fault_in_mid_coil_ends_it_as_incomplete_is_named_and_passes():
    device = scanner(Fault(80, "error", seconds=5, bits=1 << 30 | 1 << 7), coils=[COIL, COIL])
    (before, after, following), session, alarms = converse(device, 12)
    assert (before.end.scans, before.end.complete) == (50, False)
    assert before.end.reason == "the scanner stopped sending lines"
    assert (after.end.scans, after.start.headless, following.start.headless) == (50, True, False)
    assert following.end.complete
    assert alarms["scanner: motor stopped"] == "the scanner's motor has stopped"
    assert "scanner: too hot" in alarms
    assert session.alarms == {}
    assert not {"PS", "FD"} & set(device.commands)


@pytest.mark.parametrize("polls", [1, 10])
def test_lines_after_a_break_are_later_than_those_before_however_many_come_at_once(polls):
    device = scanner(Fault(80, "error", seconds=0.1, bits=1 << 30), coils=[COIL] * 6)
    (before, after, *_), _, _ = converse(device, 6, polls=polls)
    assert before.end.provisional and after.start.headless
    assert after.start.time_ns - before.times_ns[-1] > STALL_S * 1e9


@pytest.mark.parametrize("seconds", [0, 2])
def test_a_scanner_that_is_warming_up_is_waited_for(seconds):
    (coil,), session, alarms = converse(scanner(errors=8, errors_last_s=seconds), 6)
    assert alarms == {"scanner: warming up": "the scanner is still warming up"}
    assert coil.end.complete and not session.alarms


def test_an_error_bit_that_the_manual_lacks_is_still_an_alarm():
    assert "(1001)" in error_alarms(0x1001)["scanner: unknown fault"]


def test_a_range_outside_the_models_is_never_sent():
    device = scanner()
    _, session, _ = converse(device, 2, mp150_range=(100, 900))
    assert "measures from 20 to 350" in session.alarms["scanner: settings"]
    assert not any(command.startswith(("SB", "ST")) for command in device.commands)


@pytest.mark.parametrize("answer", ["RF0350", "GRF350", "RF 350.0 C", "350", "RF=350\r\n"])
def test_answers_are_read_leniently(answer):
    assert start_up({"GRF": b"\x06" + frame(answer)}).high_c == 350


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"LM9": b"\x15"}, "refuses LM9"),
        ({"RMB": b"\x17"}, "a fault keeps it from RMB"),
        ({"GES": b""}, "does not answer GES"),
        ({"GES": b"HTTP/1.1 400"}, "is it an MP150"),
        ({"GES": b"\x17" + frame("ES80000000")}, "no data reaches"),
        ({"GRF": b"\x06" + frame("RF0010")}, "20 to 10"),
        ({"GRF": b"\x06" + frame("RF")}, "answers GRF"),
    ],
)
def test_a_wrong_answer_is_put_in_plain_words(answers, words):
    with pytest.raises(ScannerFault, match=words):
        start_up(answers)


@given(
    st.dictionaries(
        st.sampled_from(["GES", "GID", "GRB", "GFQC", "GSE0", "PM2"]), st.binary(max_size=12), max_size=2
    )
)
def test_any_answer_ends_in_lines_or_in_a_fault(texts):
    answers = {query: b"\x06\x01" + text + b"\x04\x80" for query, text in texts.items()}
    with contextlib.suppress(ScannerFault):
        assert start_up(answers).coil_start().scale > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mp150_pixels": 1024, "mp150_rate": 41}, "at most 40 lines"),
        ({"mp150_pixels": 256, "mp150_view": 45}, "at most 80 lines"),
        ({"mp150_pixels": 130}, "mp150_pixels"),
        ({"mp150_rate": 19}, "mp150_rate"),
        ({"mp150_view": 60}, "mp150_view"),
        ({"mp150_range": (300, 100)}, "rising"),
        ({"mp150_range": (100, 300), "mp150_mode": "W"}, "no effect"),
    ],
)
def test_illegal_combinations_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        Mp150Options(**options)


def test_the_fastest_legal_combination_is_taken():
    assert Mp150Options(mp150_pixels=1024, mp150_rate=40).mp150_rate == 40


def test_an_address_has_a_host_and_perhaps_a_port():
    assert host_and_port("mp150://scanner") == ("scanner", 2727)
    assert host_and_port("mp150://[::1]:99/") == ("::1", 99)
    for url in "", ":2727", "a:0", "a:70000", "a:b", "a/b", "a?rate=5", "user:secret@a", "a..b":
        with pytest.raises(InputError) as refusal:
            host_and_port(f"mp150://{url}")
        assert "secret" not in str(refusal.value)
