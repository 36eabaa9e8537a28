"""Gives `pytest --nbmake notebooks/` quick mode and a fresh workspace for each lesson."""

import os
import tempfile
from collections.abc import Iterator
from unittest.mock import patch

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as workspace:
        settings = {
            "TRITONLAB_WORKSPACE": workspace,
            "TRITONLAB_QUICK": "1",
            "TRITONLAB_EXPECT": "not attempted",
            "TRITONLAB_CONTEXT": "",  # lesson 21 touches no cluster
            "JUPYTER_PREFER_ENV_PATH": "1",
        }
        with patch.dict(os.environ, settings):
            yield
