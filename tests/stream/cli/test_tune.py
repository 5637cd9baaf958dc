import json
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack

import pytest

from support.assessment import write_stepped_coil
from support.commands import COILSCAN, coilscan, events, only, refusal

GRID = ("--grid-length", "11,21,301", "--grid-threshold", "0.05,3,30", "--no-clean")


@pytest.fixture
def coils(tmp_path):
    (tmp_path / "coils").mkdir()
    for seed in range(8):  # edges too close for the default length
        write_stepped_coil(tmp_path / "coils", f"c{seed}", (200, 230 + seed, 270, 600), seed=seed)
    return tmp_path / "coils"


def test_the_config_gives_the_tuned_score_and_keeps_all_else(coils, tmp_path):
    config = tmp_path / "line.toml"
    kept = ["# The night shift's", "membership = 'dci'  # ours", "[limits.mean]", "low = 120.0"]
    config.write_text("\n".join([*kept[:2], "length = 999", "min-region = 5", *kept[2:]]))
    (coils / "broken.npy").write_bytes(b"\x93NUMPY")
    done = coilscan("tune", coils, *GRID, "--out", config)
    assert "broken.npy" in done.stderr
    assert "over 8 coils, 1 left out" in done.stdout
    assert set(kept) <= set(config.read_text().splitlines())
    keys = tomllib.loads(config.read_text())
    assert keys.pop("length") in (11, 21)
    assert keys == {
        "membership": "dci",
        "algorithm": "boxcar",
        "threshold": 3,
        "clean": False,
        "limits": {"mean": {"low": 120}},
    }
    stream = events("run", coils / "c0.npy", "--config", config, "--speed", "max")
    assert only("score", stream)[-1]["ssr"] == 1


def test_mistakes_get_one_line_before_any_work(coils):
    assert "grid_length: length must be an odd" in refusal("tune", coils, "--grid-length", "10")
    before = (coils / "c0.marks.csv").read_text()
    assert "not a config file" in refusal("tune", coils, "--out", coils / "c0.marks.csv")
    assert (coils / "c0.marks.csv").read_text() == before
    assert "no expert has marked" in refusal("tune", coils, "--ideals", coils.parent)


def test_a_cluster_that_loses_a_worker_gives_the_same_table(coils, tmp_path):
    distributed = pytest.importorskip("distributed")

    def until(condition):
        while not condition():
            time.sleep(0.02)

    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        dask = [sys.executable, "-m", "dask"]
        start(*dask, "scheduler", "--port", 0, "--scheduler-file", file, *local)
        worker = [*dask, "worker", "--scheduler-file", file, *local, "--nthreads", 1, "--no-nanny"]
        victim, _ = (
            start(*worker, "--name", name, "--local-directory", tmp_path) for name in ("victim", "other")
        )
        expected = events("tune", coils, *GRID)
        client = stack.enter_context(distributed.Client(scheduler_file=str(file), set_as_default=False))
        client.wait_for_workers(2)
        (address,) = (
            at for at, info in client.scheduler_info()["workers"].items() if info["name"] == "victim"
        )

        victim.send_signal(signal.SIGSTOP)  # so that it is sure to die with coils in hand
        flags = [*GRID, "--json", "--scheduler", client.scheduler.address]
        tune = start(COILSCAN, "tune", coils.name, *flags, stdout=subprocess.PIPE, cwd=tmp_path)
        until(lambda: client.processing()[address] or tune.poll() is not None)
        assert tune.poll() is None
        victim.kill()
        assert [json.loads(line) for line in tune.stdout] == expected
        assert (tune.wait(), len(only("setting", expected))) == (0, 9)
