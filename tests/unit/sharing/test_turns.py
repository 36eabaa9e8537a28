"""The queue for load tests, among real processes."""

import contextlib
import signal

import pytest
from helpers import eventually, python, run, started

from tritonlab import LabError
from tritonlab.sharing import turns


def taker(folder, name, patience=600):
    """Says when it has the turn, and keeps it until it reads a line."""
    return python(f"""
        import pathlib
        from tritonlab.sharing import turns
        with turns.turn(pathlib.Path({str(folder)!r}), {name!r}, {patience}, lambda ahead: None):
            print("mine")
            input()
    """)


@pytest.fixture
def join(tmp_path):
    with contextlib.ExitStack() as stack:

        def join(name, **options):
            process = stack.enter_context(started(taker(tmp_path, name, **options), stdin=-1))
            assert eventually(lambda: name in turns.queue(tmp_path).values())
            return process

        yield join


def test_turns_come_in_order_of_arrival_and_a_killed_holder_frees_its_own(tmp_path, join):
    people = {name: join(name) for name in ("zoë", "ada", "max")}
    for position, process in enumerate(people.values()):
        assert process.stdout.readline() == "mine\n"
        assert list(turns.queue(tmp_path).values()) == list(people)[position:]
        process.kill()
        process.wait()
    assert (turns.queue(tmp_path), list(tmp_path.iterdir())) == ({}, [])


def test_a_frozen_process_loses_its_place_and_queues_again(tmp_path, join):
    holder, frozen = join("holder"), join("frozen")
    frozen.send_signal(signal.SIGSTOP)
    holder.kill()
    holder.wait()
    seen = []
    with turns.turn(tmp_path, "me", 0.5, seen.append):
        frozen.send_signal(signal.SIGCONT)
        assert eventually(lambda: list(turns.queue(tmp_path).values()) == ["me", "frozen"])
    assert (seen[0], frozen.stdout.readline()) == (["frozen"], "mine\n")


def test_no_two_processes_ever_have_the_turn(tmp_path):
    script = f"""
        import multiprocessing, pathlib, time
        from tritonlab.sharing import turns
        folder = pathlib.Path({str(tmp_path)!r})
        turns.POLL_SECONDS = 0.001
        def work(number):
            with turns.turn(folder / "turns", "", 600, lambda ahead: None):
                (folder / "busy").mkdir()
                time.sleep(0.002)
                (folder / "busy").rmdir()
            return 1
        print(sum(multiprocessing.Pool(8).map(work, range(200), 1)))
    """
    done = run(python(script))
    assert done.stdout == "200\n", done.stderr


def test_a_label_is_plain_text_and_stray_files_are_ignored(tmp_path):
    (tmp_path / "1x.ticket").mkdir()
    with turns.turn(tmp_path, "a\x1b[2J\nb", 600, print):
        assert list(turns.queue(tmp_path).values()) == ["a[2Jb"]


def test_a_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(LabError, match="TRITONLAB_TURNS"),
        turns.turn(tmp_path / "file", "", 1, print),
    ):
        pass
