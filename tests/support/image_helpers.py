"""Images from `./lab package`, on the slim stand-in base if there is one."""

import os
import shutil

import pytest
from helpers import run, tritonlab
from stack_helpers import docker


def give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_docker():
    if not shutil.which("docker") or run(["docker", "info"]).returncode:
        give_up("needs a Docker engine")
    # The real ones are tens of GB, so they are pulled only on request.
    if not os.environ.get("TRITON_BASE") and os.environ.get("BASES") != "real":
        give_up("needs base images: run this stage with .ci/run, or set BASES=real")


def base_image():
    """As variables for a lesson. Empty for NVIDIA's own."""
    slim = os.environ.get("SLIM_TRITON_BASE")
    return {"TRITON_BASE": slim} if slim else {}


def build(folder, tag, **arguments):
    options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    done = run(["docker", "build", *options, "--tag", tag, str(folder)])
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return tag


def package_and_build(repository, out, tag, *options):
    done = tritonlab("package", repository, out, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return build(out, tag, **base_image())


def remove_images(*tags):
    docker("rmi", *tags)
