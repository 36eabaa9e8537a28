"""A class's records, preflight and hub config, with no hub running."""

import asyncio
import csv
import os
import shutil
import zipfile
from types import SimpleNamespace

import pytest
from compose_helpers import resolve
from helpers import ROOT, tritonlab, tritonlab_here
from rich.cells import cell_len

from tritonlab import LabError
from tritonlab.classroom import gpus, host_checks, opening, records, status
from tritonlab.classroom.rehearsal import LoadTest, Rehearsal
from tritonlab.classroom.room import Room, Settings, load_room
from tritonlab.classroom.roster import Person
from tritonlab.course import progress


@pytest.fixture
def room(tmp_path, monkeypatch):
    room = Room(tmp_path / "class é", Settings(processes=True, track="cpu"))
    room.add_seats(3)
    room.save()
    monkeypatch.setenv("TRITONLAB_CLASS", str(room.folder))
    for login in ("seat-01", "seat-02"):
        room.workspace(login).mkdir(parents=True)
        (room.workspace(login) / "día.txt").write_text(login)
    progress.record_progress(room.workspace("seat-01"), "01/language-of", passed=True)
    progress.record_progress(room.workspace("seat-01"), "01/language-of", passed=False)
    progress.record_progress(room.workspace("seat-01"), "01/count-characters", passed=False)
    return room


def test_stored_formats_still_open(tmp_path):
    shutil.copy(ROOT / "tests/stored/class-format-1.json", tmp_path / "class.json")
    shutil.copy(ROOT / "tests/stored/progress-format-1.json", tmp_path / progress.FILE)
    room = load_room(tmp_path)
    assert (room.seats[0].login, room.seats[0].password) == ("seat-01", "not-a-real-password")
    assert (room.settings.processes, room.settings.memory_gb) == (True, 3)
    assert progress.read_progress(tmp_path) == {"01/language-of": "passed", "02/shout": "tried"}


@pytest.mark.parametrize(("content", "cause"), [('{"format": 3}', "newer"), ("[", "damaged")])
def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path, content, cause):
    for name in ("class.json", progress.FILE):
        (tmp_path / name).write_text(content)
    with pytest.raises(LabError, match=cause):
        load_room(tmp_path)
    with pytest.raises(LabError, match=cause):
        progress.record_progress(tmp_path, "01/language-of", passed=True)
    assert (tmp_path / progress.FILE).read_text() == content


def test_status_keeps_a_pass_and_survives_a_seats_odd_file(room):
    os.mkfifo(room.workspace("seat-02") / progress.FILE)
    lines = [line.split() for line in status.describe(room).splitlines()]
    assert lines[1:4] == [["seat-01", "1", "+x."], ["seat-02", "0", "???"], ["seat-03", "0", "..."]]
    assert ["01/count-characters:", "0", "passed,", "1", "trying"] in lines


def test_status_fits_a_terminal_with_long_names_and_every_lesson_begun(room, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    room.add_people([Person("李" * 60), Person("Long " * 30, f"{'a' * 60}@example.org")])
    for lesson, names in records.exercises().items():
        progress.record_progress(room.workspace("seat-02"), f"{lesson}/{names[0]}", passed=True)
    lines = status.describe(room).splitlines()
    assert max(map(cell_len, lines)) <= 80
    marks = "".join(line for line in lines if line.startswith("seat-02"))
    assert marks.count("+") == len(records.exercises())


def test_status_prints_any_name_in_any_terminal(room):
    room.add_people([Person("Zoë")])
    room.save()
    assert "Zo?" in tritonlab("class", "status", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_an_export_has_each_seats_own_files_and_no_linked_ones(room):
    workspace = room.workspace("seat-01")
    (workspace / "link").symlink_to(room.folder / "passwords.csv")
    (workspace / "linked-folder").symlink_to(room.folder)
    os.utime(workspace / "día.txt", (0, 0))
    folder = records.export(room, room.seats)
    with zipfile.ZipFile(folder / "seat-01.zip") as archive:
        assert archive.read("seat-01/workspace/día.txt") == b"seat-01"
        assert not [name for name in archive.namelist() if "link" in name]
    with (folder / "progress.csv").open(encoding="utf-8-sig") as file:
        rows = [(r["login"], r["passed"], r["01/count-characters"]) for r in csv.DictReader(file)]
    assert rows == [("seat-01", "1", "tried"), ("seat-02", "0", ""), ("seat-03", "0", "")]
    assert records.export(room, room.seats) != folder


def test_a_reset_moves_everything_into_an_export_and_spares_other_seats(room):
    (room.home("seat-01") / ".notes").mkdir()
    assert tritonlab_here("class", "reset", "SEAT-01").returncode == 0
    (export,) = room.folder.glob("exports/*")
    assert (export / "seat-01.zip").exists() and (export / "seats/seat-01/.notes").exists()
    assert [path.name for path in room.folder.glob("seats/*")] == ["seat-02"]
    assert tritonlab_here("class", "reset", "--all").returncode == 0
    kept = sorted(path.read_text() for path in room.folder.glob("exports/*/seats/*/*/día.txt"))
    assert (kept, list(room.folder.glob("seats/*"))) == (["seat-01", "seat-02"], [])


def test_remove_exports_first_and_takes_an_email(room):
    room.seats[0].person = Person("Zoë", "Zoe@example.org")
    room.save()
    assert tritonlab_here("class", "remove", "ZOE@example.org", "seat-01").returncode == 0
    assert load_room().seats == room.seats[1:]
    assert "seat-01" not in (room.folder / "passwords.csv").read_text()
    (export,) = room.folder.glob("exports/*")
    assert (export / "seats/seat-01/workspace/día.txt").exists()
    assert tritonlab_here("class", "remove", "seat-02", "seat-03").returncode == 0
    assert [tritonlab_here("class", command).returncode for command in ("status", "export")] == [
        0,
        0,
    ]


def test_a_dry_run_shows_each_seat_and_changes_nothing(room, tmp_path):
    (tmp_path / "roster.csv").write_text("Wer;Post\nŁukasz Søren;\nZoë;z1@example.org\nTotal;\n")
    before = {path: path.read_bytes() for path in room.folder.rglob("*") if path.is_file()}
    options = ["--dry-run", "--containers", "--name-column=wer"]
    printed = tritonlab_here("class", "up", tmp_path / "roster.csv", *options).stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"Names: 'Wer'", "Emails: 'Post'", "seat-01 existing"} <= set(lines)
    assert {"lukasz-soren Łukasz Søren new", "z1 Zoë z1@example.org new"} <= set(lines)
    assert "Left out line 4, 'Total': it is not a person" in lines
    assert {path: path.read_bytes() for path in room.folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("separator", ",;")
def test_notes_in_the_list_of_passwords_are_kept(room, separator, capsys):
    path = room.folder / "passwords.csv"
    lines = path.read_text("utf-8-sig").splitlines()
    lines[0] += ",Notes"
    lines[2] += ",front row"
    edited = "\n".join([*lines, "ask for more chairs"]).replace(",", separator)
    path.write_text(edited)
    room.save()
    assert path.read_text() == edited

    room.add_seats(4)
    room.save()
    with path.open(encoding="utf-8-sig") as file:
        assert [row["Notes"] or "" for row in csv.DictReader(file)] == ["", "front row", "", ""]
    (copy,) = room.folder.glob("passwords-edited-*")
    assert (copy.read_text(), copy.stat().st_mode & 0o77) == (edited, 0)
    assert str(copy) in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["--processes", "--containers"])
def test_a_new_class_is_planned_by_someone_whom_docker_refuses(tmp_path, monkeypatch, kind):
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'permission denied' >&2; exit 1")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("TRITONLAB_CLASS", str(tmp_path / "new"))
    done = tritonlab_here("class", "up", "--seats=1", "--cores=1", kind, "--dry-run")
    assert ("seat-01" in done.stdout, (tmp_path / "new").exists()) == (True, False)


def test_every_setting_can_be_chosen(room, monkeypatch):
    monkeypatch.setattr(opening, "get_ready", lambda room, build, fetch: None)
    monkeypatch.setattr(opening, "open_room", lambda room, tls: room.save())
    options = "--containers --track=gpu --config-name=fast --cores=3 --memory=4 --quick"
    options += " --turn-seconds=5 --turn-callers=6 --address=127.0.0.2 --port=7000"
    assert tritonlab_here("class", "up", *options.split()).returncode == 0
    chosen = Settings(False, "gpu", "fast", 3, 4, True, 5, 6, "127.0.0.2", 7000)
    assert load_room().settings == chosen


def test_down_with_a_damaged_file_and_nothing_running_says_how_to_mend_it(room):
    (room.folder / "class.json").write_text("{")
    done = tritonlab_here("class", "down")
    assert (done.returncode, "move it away" in done.stderr) == (0, True)


def test_a_reset_whose_export_fails_changes_nothing(room):
    (room.folder / "exports").touch()
    with pytest.raises(LabError, match="No seat's work was changed"):
        records.reset(room, room.seats)
    assert (room.workspace("seat-01") / "día.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("reset", "say --all"),
        ("reset seat-01 seat-4", "no seat named 'seat-4'"),
        ("remove seat-01 nobody@example.org", "no seat named 'nobody@example.org'"),
        ("up 30", "--seats 30"),
        ("up --name-column Name", "belong to a roster"),
        ("up --address 192.0.2.1", "in the clear"),
        ("up --certificate no.crt --key no.key", "Cannot use no.crt"),
        ("up --config-name fats", "Did you mean 'fast'?"),
    ],
)
def test_a_wrong_call_names_its_cause_and_changes_nothing(room, arguments, cause):
    before = (room.folder / "class.json").read_bytes()
    done = tritonlab_here("class", *arguments.split())
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert (room.folder / "class.json").read_bytes() == before
    assert room.home("seat-01").exists()


@pytest.mark.parametrize(
    ("printed", "image", "verdicts"),
    [
        ("NVIDIA L4, 610.43.02, 23034, 8.9\n", "26.07", ["ok", "ok"]),
        ("NVIDIA L4, 580.95.05, 23034, 8.9\r\n", "26.07", ["WARN", "ok"]),
        ("NVIDIA L4, 575.51.03, 23034, 8.9", "26.07", ["FAIL", "ok"]),
        ("NVIDIA L4, 575.51.03, 23034, 8.9", "25.07", ["ok", "ok"]),
        ("A small one, 610.43, 8192, 8.6", "99.01", ["WARN", "WARN"]),
        ("An old one, 610.43, 32768, 7.0", "26.07", ["ok", "FAIL"]),
        ("NVIDIA-SMI has failed", "26.07", ["FAIL"]),
    ],
)
def test_the_driver_and_the_gpu_are_judged_against_the_image(printed, image, verdicts):
    findings = host_checks.check_gpus(gpus.parse_gpus(printed), image, "gpu")
    assert [finding.verdict for finding in findings] == verdicts


def test_memory_is_judged_against_the_seats(room):
    assert host_checks.check_memory(16, room).verdict == "ok"
    room.add_seats(30)
    verdicts = [host_checks.check_memory(gb, room).verdict for gb in (48, 78, 79)]
    assert verdicts == ["FAIL", "WARN", "ok"]  # 4 GB for the stack, and 2.5 for each seat


def test_missing_weights_are_named(tmp_path):
    done = tritonlab("fetch", "--check", env={"TRITONLAB_CACHE": tmp_path, "HF_HOME": tmp_path})
    assert (done.returncode, list(tmp_path.glob("*/*"))) == (1, [])
    for name in ("/fasttext-small-1", " google-t5/t5-small@", "/ft-fp32/distilbert/distilgpt2@"):
        assert name in done.stderr


def test_a_rehearsal_fails_on_an_overlap_even_with_the_killed_test():
    killed, next_one = LoadTest(0, 0, 5), LoadTest(0, 5.1, 7)
    assert Rehearsal(2, [next_one], killed).passed
    overlapping = Rehearsal(2, [LoadTest(0, 4, 6)], killed)
    assert (overlapping.overlaps, overlapping.passed) == (1, False)
    assert Rehearsal(2, [next_one, LoadTest(0, 4, 6)], killed).overlaps == 2
    assert not Rehearsal(2, [next_one], killed, failed_requests=1).passed


def test_the_hub_config_asks_docker_for_a_limited_container(room, monkeypatch):
    """The real DockerSpawner builds the request. No engine gets it."""
    from jupyterhub.objects import Hub, Server
    from traitlets.config.loader import PyFileConfigLoader

    import docker
    from tritonlab.classroom.spawners import ContainerSeat

    room.settings = Settings(cores=1, memory_gb=2, quick=True)
    room.save()
    for name, value in resolve("class")["services"]["hub"]["environment"].items():
        if name != "TRITONLAB_CLASS":
            monkeypatch.setenv(name, value)
    monkeypatch.setenv("CLASS_FOLDER", "/host/{class}")
    config = PyFileConfigLoader(str(ROOT / "configs/jupyterhub_config.py")).load_config()
    assert config.JupyterHub.spawner_class.endswith(".ContainerSeat")

    class Asked(Exception):
        pass

    async def engine(method, *arguments, **request):
        if method == "inspect_container":
            raise docker.errors.NotFound("", SimpleNamespace(status_code=404))
        if method == "create_container":
            raise Asked(request)

    monkeypatch.setattr(
        ContainerSeat, "_client", docker.APIClient(f"unix://{room.folder}/none", "1.44")
    )
    user = SimpleNamespace(
        name="seat-02", escaped_name="seat-02", url="/user/seat-02/", id=2, settings={}
    )
    seat = ContainerSeat(config=config, user=user, hub=Hub())
    seat.docker, seat._server = engine, Server(base_url=user.url)
    with pytest.raises(Asked) as asked:
        asyncio.run(seat.start())
    (request,) = asked.value.args
    host = request["host_config"]
    assert (host["Memory"], host["CpuQuota"], host["NetworkMode"]) == (
        2e9,
        1e5,
        "tritonlab_default",
    )
    assert [(mount["Source"], mount["ReadOnly"]) for mount in host["Mounts"]] == [
        ("/host/{class}/seats/seat-02", False),
        ("tritonlab_weights", True),
        ("/host/{class}/turns", False),
    ]
    assert request["command"] == ["tritonlab", "class", "singleuser"]
    assert request["environment"]["TRITON_URL"] == "triton:8000"
    assert request["environment"]["TRITONLAB_QUICK"] == "1"
    assert room.token not in str(request)
