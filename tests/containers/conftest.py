"""These tests need a Docker engine. They build on the bases that the environment names."""

import pytest
from helpers import started
from image_helpers import require_docker
from stack_helpers import Stack

from tritonlab.settings import cache_folder


@pytest.fixture(scope="session", autouse=True)
def docker_engine():
    require_docker()


@pytest.fixture(scope="session")
def stack(docker_engine):
    """One project for all, so that the weights are fetched once."""
    with Stack("tritonlab-test", LAB_UID=4321, LAB_GID=4321, CONFIG_NAME="batching") as stack:
        stack.compose("build")
        lend_large_conversions(stack)
        yield stack


def lend_large_conversions(stack):
    """It saves minutes. The stack still makes something of each kind by itself."""
    cache = cache_folder()
    for made in (*cache.glob("ct2-*/google/"), *cache.glob("ft-*/")):
        pack = ["tar", "-c", "-C", cache, "--transform=s,^,tritonlab/,", made.relative_to(cache)]
        with started(pack) as packing:
            unpack = ["run", "--rm", "--no-deps", "-T", "weights", "tar", "-x", "-C", "/weights"]
            stack.compose(*unpack, stdin=packing.stdout)
