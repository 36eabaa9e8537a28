"""Gives any pytest run the fixture `triton`. It is loaded by all, so it imports little."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tritonlab.server import EmbeddedServer


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("triton_repository", "what `triton` serves", default="model_repository")
    parser.addini("triton_config_name", "its --model-config-name", default="")


@pytest.fixture(scope="session")
def triton(pytestconfig: pytest.Config) -> Iterator[EmbeddedServer]:
    """A real Triton on loopback, with nothing loaded yet: call triton.load(NAME)."""
    from tritonlab.server import EmbeddedServer

    repository = pytestconfig.rootpath / pytestconfig.getini("triton_repository")
    config_name = pytestconfig.getini("triton_config_name") or None
    with EmbeddedServer(repository, config_name=config_name) as server:
        yield server
