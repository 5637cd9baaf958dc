"""The monitor's pages in a real, headless Chromium."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.commands import COILSCAN
from support.lines import PATIENCE_S, wait_until

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


def served(url):
    """The address, once something listens there: `run` prints it as the monitor starts."""

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((urlsplit(url).hostname, urlsplit(url).port)) == 0

    wait_until(listens, url)
    return url


@contextlib.contextmanager
def visit(browser, url, width=1280, height=800):
    """A visitor of their own. A script error, or a request to anywhere else, fails the test."""
    faults = []
    origin = re.match(r"https?://[^/]+", url)[0]
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on(
            "request",
            lambda asked: re.match(f"(blob:)?{origin}|data:", asked.url) or faults.append(asked.url),
        )
        page.goto(served(url))
        yield page
    assert not faults, faults


@contextlib.contextmanager
def annotating(*arguments, port=0):
    """`coilscan annotate`; gives its address."""
    command = [COILSCAN, "annotate", "--port", str(port), *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stderr.readline()
            assert "open http" in greeting, greeting
            yield re.search(r"http\S+", greeting)[0]
        finally:
            process.terminate()
        assert (process.wait(PATIENCE_S), process.stderr.read()) == (0, "")


def place_on_map(page, along, across=0.5):
    """The page's (x, y) at those shares of the thermal map's length and width."""
    return page.evaluate(
        """async ([along, across]) => {
            const { ALONG, rem } = await import("/js/draw/plot.js");
            const canvas = document.querySelector(".strip canvas");
            const { left, top, width, height } = canvas.getBoundingClientRect();
            const [from, to] = [Math.round(ALONG.left * rem()), Math.round(width - ALONG.right * rem())];
            return [left + from + along * (to - from), top + 1.5 * rem() + across * (height - 4.8 * rem())];
        }""",
        [along, across],
    )


def brightness(page, along, within_pixels=0):
    """Of the brightest dot on the map's middle line near that share of its length, from 0 to 255."""
    return page.evaluate(
        """([x, y, within]) => {
            const canvas = document.querySelector(".strip canvas");
            const { left, top } = canvas.getBoundingClientRect();
            const length = 2 * within + 1;
            const { data } = canvas.getContext("2d").getImageData(x - left - within, y - top, length, 1);
            const dots = Array.from({ length }, (_, dot) => data.slice(4 * dot, 4 * dot + 3));
            return Math.max(...dots.map(([red, green, blue]) => (red + green + blue) / 3));
        }""",
        [*place_on_map(page, along), within_pixels],
    )
