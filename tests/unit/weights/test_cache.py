import contextlib
import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import DATA, ROOT, python, run

from tritonlab import LabError
from tritonlab.weights import environments
from tritonlab.weights.cache import CHECKSUMS, find_damage, make_once

NAME, FILES = "kind/owner/name", ["model.bin"]
WHOLE = (DATA / "weights/fasttext/model.bin").read_bytes()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITONLAB_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def earlier(cache):
    """The folder as an earlier release made it: with no checksums."""
    return shutil.copytree(DATA / "weights/fasttext", cache / NAME)


def make(folder):
    (folder / "model.bin").write_bytes(WHOLE)


def never(folder):
    pytest.fail("it was made again")


def cut(file):
    os.truncate(file, len(WHOLE) // 2)


def overwrite(file):
    file.write_bytes(file.read_bytes()[:-4] + b"four")


@contextlib.contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(
    ("harm", "named"),
    [(cut, "it has 7,646 of 15,292 bytes"), (overwrite, "has changed"), (os.remove, "No such")],
)
def test_damage_is_named_and_mended(harm, named, capsys):
    file = make_once(NAME, make, FILES) / "model.bin"
    make_once(NAME, never, FILES, thorough=True)
    harm(file)
    make_once(NAME, make, FILES)
    said = capsys.readouterr().err
    assert str(file) in said and named in said
    assert file.read_bytes() == WHOLE


def test_only_a_thorough_check_reads_a_file_that_was_not_written_to():
    folder = make_once(NAME, make, FILES)
    overwrite(folder / "model.bin")
    os.utime(folder / "model.bin", (0, 0))
    assert find_damage(folder, FILES) is None
    assert "has changed" in find_damage(folder, FILES, thorough=True)


def silent_about_errors(folder):
    with contextlib.suppress(OSError):  # as fastText is
        make(folder)


@pytest.mark.parametrize("maker", [make, silent_about_errors])
def test_a_full_disk_leaves_nothing(maker, cache):
    with pytest.raises(LabError, match="Make room"), room_for(1000):
        make_once(NAME, maker, FILES)
    assert list(cache.iterdir()) == [cache / ".lock"]


def test_an_interruption_leaves_nothing(cache):
    def interrupted(folder):
        make(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_once(NAME, interrupted, FILES)
    assert list(cache.iterdir()) == [cache / ".lock"]


def test_what_a_killed_run_left_is_never_used_and_is_removed(cache):
    killed = f"""
        import os
        from tritonlab.weights.cache import make_once
        make_once({NAME!r}, lambda folder: ((folder / "half").touch(), os.kill(os.getpid(), 9)))
    """
    assert run(python(killed)).returncode == -signal.SIGKILL
    (cache / f"{NAME}.partial").mkdir(parents=True)  # where an earlier release left it
    make_once(NAME, make, FILES)
    assert not [*cache.rglob("*partial"), *cache.rglob("half")]


def test_many_at_once_make_it_once():
    made = []
    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            pool.submit(make_once, NAME, lambda folder: made.append(make(folder)), FILES)
    assert len(made) == 1


def test_an_earlier_releases_folder_is_kept_and_gets_checksums(earlier):
    make_once(NAME, never, FILES)
    overwrite(earlier / "model.bin")
    assert "has changed" in find_damage(earlier, FILES)


def test_an_earlier_releases_folder_works_where_nothing_can_be_written(earlier):
    with room_for(0):
        make_once(NAME, never, FILES, thorough=True)
    assert list(earlier.iterdir()) == [earlier / "model.bin"]


def test_an_earlier_releases_cut_file_is_named_and_mended(earlier, capsys):
    cut(earlier / "model.bin")
    assert (make_once(NAME, make, FILES) / "model.bin").read_bytes() == WHOLE
    assert "model.bin is damaged: it is not whole" in capsys.readouterr().err


@pytest.mark.parametrize("ini", [b"", b"\xff\0", b"[gpt]\nmodel_name = gp"])
def test_an_earlier_releases_checkpoint_with_a_cut_config_is_damaged(ini, cache):
    (cache / "config.ini").write_bytes(ini)
    assert "is damaged: config.ini" in find_damage(cache, ["config.ini"])


@pytest.mark.parametrize("text", ["", '{"format": 1}', '{"format": 1, "files": {"a": 1}}'])
def test_damaged_checksums_are_written_again(text, earlier):
    (earlier / CHECKSUMS).write_text(text)
    make_once(NAME, never, FILES)
    assert find_damage(earlier, FILES, thorough=True) is None
    overwrite(earlier / "model.bin")
    assert "has changed" in find_damage(earlier, FILES)


def test_stored_checksums_still_open(cache):
    folder = shutil.copytree(DATA / "weights/ctranslate2", cache / NAME)
    shutil.copy(ROOT / "tests/stored/checksums-format-1.json", folder / CHECKSUMS)
    assert find_damage(folder, thorough=True) is None
    overwrite(folder / "model.bin")
    assert "has changed" in find_damage(folder, thorough=True)


def test_a_damaged_environment_is_not_handed_out_where_no_conda_can_mend_it(
    cache, monkeypatch, capsys
):
    monkeypatch.setattr(environments, "find_conda", lambda: None)
    (cache / environments.folder_name("emoji")).mkdir()
    (cache / environments.folder_name("emoji") / environments.ARCHIVE).touch()
    assert environments.pack_environment("emoji") is None
    assert "env.tar.gz is damaged" in capsys.readouterr().err
