import pytest
from starlette.testclient import TestClient

from coilscan.stream.config import Config
from coilscan.stream.monitor.app import application
from coilscan.stream.monitor.catalog import Catalog
from support.pages import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test could start an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def stored(tmp_path):
    """stored(**flags) gives a client of the coils in tmp_path; client.coil(id) gives one coil's address."""

    def serve(**flags):
        client = TestClient(application(Catalog([tmp_path]), Config(flags)))
        client.coil = lambda text: (
            f"/api/coils/{client.get('/api/coils', params={'text': text}).json()['rows'][0]['key']}"
        )
        return client

    return serve
