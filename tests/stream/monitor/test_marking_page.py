"""The editor and the review in Chromium."""

import contextlib
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from coilscan.kernels import assess, consensus, segment
from coilscan.stream.store.coil import Coil
from coilscan.stream.store.files import read_coil
from coilscan.stream.store.marks import MarksFiles, marks_for, marks_path, write_marks
from support.lines import Running
from support.messages import steps
from support.pages import annotating, expect_it_fits, follow, place_on_map, press, visit
from support.recordings import TIME_NS, record

MARKUP = "<img src=x onerror=throw(1)>"
SCANS = 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """In the list's order: 4711, first, growing, then the files a-broken, b-bad-marks and c."""
    folder = tmp_path_factory.mktemp("marking")
    record(folder, Coil("4711", steps(width=32)), time_ns=TIME_NS + 10**12)
    record(folder, Coil("first", steps()))
    growing = record(folder, Coil("growing", steps(scans=3000)), time_ns=TIME_NS - 10**12)
    growing.write_bytes(growing.read_bytes()[: growing.stat().st_size // 2])
    (folder / "a-broken.npy").write_text("not an array")
    for name in "b-bad-marks", "c":
        np.save(folder / f"{name}.npy", steps())
    marks_path(folder, "b-bad-marks").write_text("expert,position\nsomeone,many\n")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with annotating(folder) as url:
        yield url


@pytest.fixture
def page(browser, url):
    with visit(browser, f"{url}#/mark") as page:
        yield page


def give_name(page, expert):
    page.get_by_label("Your name").fill(expert)
    press(page, "Start")


def begin_marking(page, expert, coil):
    give_name(page, expert)
    follow(page, coil)
    expect(page.locator(".readout")).to_contain_text("Showing")


def expect_saved(page, *marks):
    expect(page.locator(".marks button")).to_have_text([f"{mark:,}" for mark in marks])
    expect(page.locator(".saved")).to_contain_text("Saved")


def mark(page, scan):
    """A click comes within a scan or so; the keys do the rest."""
    page.mouse.click(*place_on_map(page, scan / SCANS))
    landed = int(page.locator(".marks [aria-pressed=true]").inner_text())
    assert abs(landed - scan) <= 1
    for _ in range(abs(landed - scan)):
        page.keyboard.press("ArrowLeft" if landed > scan else "ArrowRight")


def test_three_experts_mark_a_recording_and_its_replay_scores_against_them(page, folder):
    marks = {"Expert A": [296, 705], "Expert B": [301, 709], MARKUP: [304, 550, 712]}
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for expert, own in marks.items():
        if asked:
            follow(page, "Mark edges")
            press(page, "Change")
        begin_marking(page, expert, "4711")
        expect(page.locator(".saved")).to_have_text("Not marked yet")
        expect(page.get_by_role("button", name="Compare with the others")).to_be_disabled()
        for scan in own:
            mark(page, scan)
        expect_saved(page, *own)
    assert asked and not any(re.search("/(results|trace|review|records)", address) for address in asked)
    (path,) = folder.glob("*_4711_*.mcap")
    assert marks_for(read_coil(path)).marks == marks

    press(page, "Compare with the others")
    expect(page.locator(".agreement td.text")).to_have_text(list(marks))
    expect(page.locator(".consensus tbody tr")).to_contain_text(["300.3", "708.7"])
    expect(page.locator(".minority tbody tr")).to_have_text([f"550{MARKUP}"])
    expect_it_fits(page)

    expected = assess(segment(steps(width=32)), consensus(marks)).ssr
    assert 0.1 < expected < 0.9
    with Running("replay", path, "--speed", "max", "--no-monitor") as line:
        assert line.wait_for("score", final=True)["ssr"] == pytest.approx(expected)


def test_a_click_is_not_lost_when_the_list_changes_under_it(page):
    def press_while_it_changes():
        page.get_by_role("link", name="first", exact=True).hover()
        page.mouse.down()
        page.get_by_label("Coil id").fill("first")
        expect(page.locator(".count")).to_have_text("1 coil")

    give_name(page, "Expert A")
    press_while_it_changes()
    page.mouse.up()
    expect(page).to_have_title("first · coilscan")

    follow(page, "Mark edges")
    press_while_it_changes()
    page.mouse.move(0, 0)
    page.mouse.up()
    expect(page.locator(".list tbody tr")).to_have_count(1)


def test_an_expert_drags_nudges_undoes_and_outlasts_the_server(browser, tmp_path):
    for name in "cd":
        np.save(tmp_path / f"{name}.npy", steps())
    write_marks(marks_path(tmp_path, "c"), {"other": [500]})
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as first_server:
        url = first_server.enter_context(annotating(tmp_path))
        page = stack.enter_context(visit(browser, f"{url}#/mark"))
        begin_marking(page, "me", "c")
        mark(page, 300)
        mark(page, 700)
        page.keyboard.press("Shift+ArrowRight")
        expect_saved(page, 300, 710)

        page.mouse.move(*place_on_map(page, 0.3))
        page.mouse.down()
        page.mouse.move(*place_on_map(page, 0.4), steps=3)
        page.mouse.up()
        expect(page.locator(".marks [aria-pressed=true]")).to_have_text(re.compile("399|400|401"))
        page.keyboard.press("Delete")
        expect_saved(page, 710)
        for key in "Control+z", "Control+z", "Control+z", "Control+y":
            page.keyboard.press(key)
        expect_saved(page, 300, 710)

        first_server.close()
        page.keyboard.press("ArrowLeft")
        banner = page.locator(".unsaved")
        expect(banner).to_contain_text("NOT SAVED: marks of me on c")
        follow(page, "History")
        expect(page.locator("main")).to_contain_text("cannot be reached")
        expect(banner).to_contain_text("NOT SAVED")
        page.go_back()
        assert MarksFiles(tmp_path, "c").find().marks == {"other": [500], "me": [300, 710]}

        port = re.search(r":(\d+)/", url)[1]
        stack.enter_context(annotating(tmp_path, "--token", "a-new-long-token", port=port))
        expect(banner).to_contain_text("reload the page")
        page.once("dialog", lambda leaving: leaving.accept())
        page.reload()
        page.get_by_label("Token").fill("a-new-long-token")
        press(page, "Open")
        expect_saved(page, 300, 709)
        expect(banner).to_be_empty()
        assert MarksFiles(tmp_path, "c").find().marks == {"other": [500], "me": [300, 709]}

        press(page, "Next coil")
        expect(page.locator("h1")).to_have_text("d")
        press(page, "Done, no edges")
        expect(page.locator(".saved")).to_have_text("✓ Saved: no edges")
        assert MarksFiles(tmp_path, "d").find().marks == {"me": []}
        press(page, "Undo")
        expect(page.locator(".saved")).to_have_text("Not marked yet")
        assert MarksFiles(tmp_path, "d").find() is None


def test_a_double_click_on_a_row_marks_nothing(page, folder):
    give_name(page, "hasty")
    box = page.locator("tbody tr").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".readout")).to_contain_text("Showing")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator(".saved")).to_have_text("Not marked yet")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".saved")).to_have_text("✓ Saved: 1 mark")
    expect_it_fits(page)


def test_next_coil_passes_over_what_cannot_be_marked(page):
    begin_marking(page, "orderly", "first")
    press(page, "Next coil")
    expect(page.locator("h1")).to_have_text("c")
    follow(page, "Mark edges")
    expect(page.locator("tbody .why")).to_contain_text(
        ["to do", "to do", "Being recorded", "Unreadable", "to do", "to do"]
    )
    expect_it_fits(page)
    follow(page, "growing")
    expect(page.locator("main")).to_contain_text("still being recorded")
    marks = page.url.replace("#/mark", "api/coils") + "/marks"
    assert page.request.post(marks, data={"expert": "orderly", "no_edges": True}).status == 400


def test_a_name_that_could_never_be_saved_is_refused_at_once(page):
    for name in "Ende", "Sum":
        give_name(page, name)
        expect(page.locator("form .error")).to_contain_text(f'"{name}" is no name')


def test_the_back_button_shows_the_next_expert_no_marks(page):
    begin_marking(page, "early", "first")
    mark(page, 300)
    press(page, "Compare with the others")
    expect(page.locator(".agreement")).to_contain_text("early")
    follow(page, "Mark edges")
    press(page, "Change")
    page.go_back()
    give_name(page, "late")
    expect(page.locator(".saved")).to_have_text("Not marked yet")
    expect(page.locator("main")).not_to_contain_text("early")


def test_clear_all_asks_first_and_can_be_undone_even_after_a_reload(page, folder):
    begin_marking(page, "tidy", "c")
    mark(page, 300)
    mark(page, 700)
    page.once("dialog", lambda question: question.dismiss())
    press(page, "Clear all")
    expect_saved(page, 300, 700)
    page.once("dialog", lambda question: question.accept())
    press(page, "Clear all")
    expect(page.locator(".saved")).to_have_text("Not marked yet")
    page.reload()
    press(page, "Undo")
    expect_saved(page, 300, 700)
    assert MarksFiles(folder, "c").find().marks["tidy"] == [300, 700]
