import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from coilscan.stream.errors import RunError
from coilscan.stream.studies import executor
from coilscan.stream.studies.executor import run_all
from coilscan.stream.studies.options import Workers
from support.assessment import die_at_five, who_works


@pytest.fixture
def worth_a_pool(monkeypatch):
    monkeypatch.setattr(executor, "_WORTH_A_POOL_S", -1)


def test_a_tiny_job_starts_no_process():
    assert list(run_all(who_works, range(9), Workers(jobs=4))) == [(item, os.getpid()) for item in range(9)]


def test_a_long_job_moves_to_a_pool_and_keeps_its_order(worth_a_pool):
    items, processes = zip(*run_all(who_works, range(100), Workers(jobs=2)), strict=True)
    assert items == tuple(range(100))
    assert os.getpid() not in processes[1:]


def test_a_dead_worker_is_an_error_and_no_hang(worth_a_pool):
    with pytest.raises(RunError, match="worker process died"):
        list(run_all(die_at_five, range(9), Workers(jobs=2)))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(how):
    script = Path(__file__).parents[2] / "support" / "endless_pool.py"
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.send_signal(how)
        assert parent.stdout.read() == b""  # returns once no process holds the pipe
    assert len({worker.pid for worker in workers} - {parent.pid}) == 2
