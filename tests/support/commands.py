"""The coilscan command, as a user's shell would run it."""

import json
import subprocess
import sys
from pathlib import Path

COILSCAN = str(Path(sys.executable).with_name("coilscan"))


def coilscan(*arguments, status=0, **options):
    done = subprocess.run([COILSCAN, *map(str, arguments)], capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def events(*arguments, **options):
    return [json.loads(line) for line in coilscan(*arguments, "--json", **options).stdout.splitlines()]


def refusal(*arguments, **options):
    """The one line with which a user's mistake is answered."""
    (line,) = coilscan(*arguments, status=2, **options).stderr.splitlines()
    return line


def only(kind, stream):
    return [event for event in stream if event["event"] == kind]
