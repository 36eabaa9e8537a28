import gzip

import pytest
from helpers import DATA

from tritonlab.weights.formats import is_whole

FILES = {
    **{f.parent.name: (f.name, f.read_bytes()) for f in sorted(DATA.glob("weights/*/model.*"))},
    "json": ("tokenizer.json", b'{"vocabulary": ["a", "b"]}'),
    "archive": ("env.tar.gz", gzip.compress(bytes(range(256)))),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_whole_only_at_its_full_length(kind, tmp_path):
    name, content = FILES[kind]
    passed = []
    for length in [*range(0, len(content) - 1, 1 + len(content) // 100), -1, None]:
        (tmp_path / name).write_bytes(content[:length])
        passed += [length] * is_whole(tmp_path / name)
    assert passed == [None]


@pytest.mark.parametrize("kind", FILES)
def test_a_file_of_zeros_is_not_whole(kind, tmp_path):
    name, content = FILES[kind]
    (tmp_path / name).write_bytes(bytes(len(content)))  # as a power cut leaves it
    assert not is_whole(tmp_path / name)


def test_an_unknown_format_gets_the_benefit_of_the_doubt(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"someone's own format " * 10)
    assert is_whole(tmp_path / "model.bin")
