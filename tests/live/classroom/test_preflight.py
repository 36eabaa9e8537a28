"""`class check` against a real server."""

import psutil
from helpers import ROOT

from tritonlab.classroom import server_checks
from tritonlab.classroom.room import Room, Settings
from tritonlab.server import EmbeddedServer


def test_check_sees_a_crashed_model_a_missing_one_and_open_controls(tmp_path, cpu_weights):
    room = Room(tmp_path, Settings(processes=True, track="cpu"))
    lid = "fasttext-language-identification"
    with EmbeddedServer(ROOT / "model_repository", models=[lid]) as server:
        room.triton_url = server.http
        before = {f.subject: f.verdict for f in server_checks.check_server(room)}
        for stub in psutil.Process(server.pid).children()[0].children():
            stub.kill()
        after = {f.subject: f.verdict for f in server_checks.check_server(room)}
    assert [before[lid], after[lid], before["translate"], before["key"]] == ["ok", *["FAIL"] * 3]
