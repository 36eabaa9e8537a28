import os
import re
import shutil
import socket
from unittest.mock import patch

import pytest
from hypothesis import settings

from tritonlab import weights
from tritonlab.weights.tracks import load_track

pytest.register_assert_rewrite("helpers")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """NTREX-128 is not part of the project, so its tests run only on request."""
    if not os.environ.get("TRITONLAB_NTREX"):
        left_out = [item for item in items if item.get_closest_marker("ntrex")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """Keeps tests away from the user's workspace and from any shared server."""
    with patch.dict(os.environ, TRITONLAB_WORKSPACE=str(tmp_path_factory.mktemp("workspace"))):
        for name in list(os.environ):
            if re.match("TRITON_.*URL|TRITONLAB_(TURN|TRACK|EXPECT|CONTEXT)", name):
                del os.environ[name]
        yield


@pytest.fixture(scope="session")
def cpu_weights():
    weights.prepare_track(load_track("cpu"))


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and that refuses every connection."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    names = ("chromium", "google-chrome", "chromium-browser")
    browser = next(filter(None, map(shutil.which, names)), None) or pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page(
            viewport={"width": 1280, "height": 860}, ignore_https_errors=True
        )
        page.set_default_timeout(120_000)
        yield page
