import hashlib
import os

import pytest
from helpers import DATA

from tritonlab.weights.hub import damaged_files

WEIGHTS = (DATA / "weights/safetensors/model.safetensors").read_bytes()


@pytest.fixture
def snapshot(tmp_path):
    """Laid out as Hugging Face's cache is. One file is not JSON, but is as the hub has it."""
    (tmp_path / "snapshot").mkdir()
    for name, content, checksum in [
        ("model.safetensors", WEIGHTS, hashlib.sha256(WEIGHTS).hexdigest()),
        ("lines.json", b"{}\n{}\n", hashlib.sha1(b"blob 6\0{}\n{}\n").hexdigest()),
    ]:
        (tmp_path / checksum).write_bytes(content)
        (tmp_path / "snapshot" / name).symlink_to(f"../{checksum}")
        os.utime(tmp_path / "snapshot" / name, (0, 0))
        os.utime(tmp_path / "snapshot" / name, (1, 1), follow_symlinks=False)
    assert damaged_files(tmp_path / "snapshot", thorough=True) == []
    return tmp_path / "snapshot"


@pytest.mark.parametrize("name", ["model.safetensors", "lines.json"])
@pytest.mark.parametrize("ending", [b"", b"!"], ids=["cut", "same size"])
def test_a_file_that_was_written_to_is_noticed(snapshot, name, ending):
    (snapshot / name).write_bytes((snapshot / name).read_bytes()[:-1] + ending)
    assert damaged_files(snapshot, thorough=False) == [snapshot / name]


@pytest.mark.parametrize(("ending", "thorough"), [(b"", False), (b"!", True)])
def test_damage_that_left_the_files_time_alone_is_noticed(snapshot, ending, thorough):
    file = snapshot / "model.safetensors"
    file.write_bytes(WEIGHTS[:-1] + ending)
    os.utime(file, (0, 0))
    assert damaged_files(snapshot, thorough) == [file]


def test_a_link_to_nothing_is_noticed(snapshot):
    (snapshot / "lines.json").resolve().unlink()
    assert damaged_files(snapshot, thorough=False) == [snapshot / "lines.json"]


def test_a_cache_without_links_is_checked_by_format(tmp_path):
    (tmp_path / "whole.safetensors").write_bytes(WEIGHTS)
    (tmp_path / "cut.safetensors").write_bytes(WEIGHTS[:-1])
    assert damaged_files(tmp_path, thorough=True) == [tmp_path / "cut.safetensors"]
