"""The locks agree with what asks for them, and with what is installed."""

import re
import tomllib
from importlib import metadata

import yaml
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ADVICE = "run locks/refresh"
PIP = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)$", (ROOT / "locks/pip.txt").read_text()))


def conda_packages(file):
    listed = yaml.safe_load((ROOT / file).read_text())["dependencies"]
    return dict([*each.split("="), ""][:2] for each in listed if isinstance(each, str))


def test_the_conda_lock_satisfies_environment_yml():
    locked = conda_packages("locks/conda.yml")
    for name, wanted in conda_packages("environment.yml").items():
        assert not wanted or locked[name] in SpecifierSet(f"=={wanted}.*"), ADVICE
        assert name in locked, ADVICE


def test_the_pip_lock_satisfies_pyproject_toml():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    for wanted in map(Requirement, project["dependencies"] + extras):
        if wanted.name not in ("tritonlab", "fasttext"):
            assert PIP.get(canonicalize_name(wanted.name), "0") in wanted.specifier, ADVICE


def test_what_is_installed_is_what_was_locked():
    installed = {canonicalize_name(d.name): d.version for d in metadata.distributions()}
    both = installed.keys() & PIP.keys()
    assert len(both) > 100
    assert {name: installed[name].partition("+")[0] for name in both} == {n: PIP[n] for n in both}
