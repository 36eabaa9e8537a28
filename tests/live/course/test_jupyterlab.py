"""Lesson 01 in JupyterLab, in a real browser, as a learner takes it."""

import os

import psutil
import pytest
import requests
from browser_helpers import choose, open_lesson_01, scroll_to
from helpers import ROOT, Footprint, eventually
from jupyter_helpers import jupyterlab

from tritonlab.server import network

pytestmark = [pytest.mark.slow, pytest.mark.browser]

LESSON = "01_minimal_python_backend.ipynb"


def photograph(page, file):
    """For the README: the start page, with the lesson beside it."""
    page.set_viewport_size({"width": 1400, "height": 660})
    page.keyboard.press("Control+b")  # hides the file browser
    page.locator(".lm-TabBar-tab", has_text=LESSON[:12]).hover()
    page.mouse.down()
    page.mouse.move(1330, 330, steps=10)
    page.mouse.up()
    scroll_to(page, "From here on, nothing is special")
    page.wait_for_timeout(2000)
    page.screenshot(path=file)


def test_a_learner_runs_lesson_01_and_solves_an_exercise(page, tmp_path, cpu_weights):
    with jupyterlab([ROOT / "lab"], tmp_path / "workspace") as (url, token):
        page.goto(f"{url}/?token={token}")
        page.wait_for_function("document.querySelector('img[src*=map]')?.naturalWidth")
        open_lesson_01(page)
        choose(page, "Run", "Run All Cells")
        scroll_to(page, "language-confidence: not attempted")
        scroll_to(page, "'data': ['spa']")
        scroll_to(page, "What a model server is for")
        page.wait_for_function("document.querySelector('img[src*=model_server]')?.naturalWidth")

        scroll_to(page, 'says that "día" has four characters').get_by_role("link").click()
        editor = page.locator(".jp-FileEditor .cm-content")
        editor.get_by_text("len").first.wait_for()
        editor.locator(".cm-line", has_text="length = np.array").click()
        page.keyboard.press("End")
        page.keyboard.press("Shift+Home")
        page.keyboard.insert_text("length = np.array([len(rows[0].decode())], dtype=np.int32)")
        with page.expect_response(
            lambda response: response.request.method == "PUT" and "model.py" in response.url
        ):
            page.keyboard.press("Control+s")
        page.locator(".lm-TabBar-tab", has_text=LESSON[:12]).click()
        scroll_to(page, 'lab.check("count-characters")').click()
        page.keyboard.press("Control+Enter")
        scroll_to(page, "count-characters: passed")

        (triton,) = (p for p in psutil.Process().children(True) if p.name() == "tritonserver")
        footprint = Footprint(triton.cmdline()[0])
        choose(page, "Kernel", "Shut Down Kernel")
        footprint.assert_gone()

        page.locator(".lm-TabBar-tab", has_text="00_start").click()
        choose(page, "File", "Reload Markdown File from Disk")
        page.get_by_text("You have passed 1 of").wait_for()
        if screenshot := os.environ.get("TRITONLAB_SCREENSHOT"):
            photograph(page, screenshot)


def test_a_terminal_has_tritonserver(page, tmp_path, cpu_weights):
    port = network.free_http_port()
    with jupyterlab([ROOT / "lab"], tmp_path / "workspace") as (url, token):
        page.goto(f"{url}/?token={token}")
        page.get_by_text("Begin with").wait_for()
        page.locator(".lm-MenuBar-item", has_text="File").click()
        for item in ("New", "Terminal"):
            page.locator(".lm-Menu").get_by_text(item, exact=True).click()
        page.locator(".xterm-screen").click()
        page.wait_for_timeout(2000)  # keys are lost until it has connected
        page.keyboard.type(
            "tritonserver --model-repository=practice --model-control-mode=explicit "
            f"--load-model=hello --http-port={port} --allow-grpc=false --allow-metrics=false\n"
        )
        assert eventually(lambda: not network.is_free(port), 120)
        assert requests.get(f"http://127.0.0.1:{port}/v2/models/hello/ready").ok
        page.keyboard.press("Control+c")
        assert eventually(lambda: network.is_free(port), 60)


def test_jupyter_leaves_no_hidden_folder_in_a_repository(tmp_path, cpu_weights):
    workspace = tmp_path / "workspace"
    files = ["repairs/case-1/shout/1/model.py", "repairs/case-3/shout/1/model.py"]
    with jupyterlab([ROOT / "lab"], workspace) as (url, token), requests.Session() as browser:
        browser.headers["Authorization"] = f"token {token}"
        contents = f"{url}/api/contents"
        assert browser.delete(f"{contents}/repairs/case-3/measurements").ok
        for file in files:  # two of one name, each with a checkpoint of its own
            (workspace / file).write_text(file)
            assert browser.post(f"{contents}/{file}/checkpoints").ok
        for file in files:
            (workspace / file).write_text("ruined")
            assert browser.post(f"{contents}/{file}/checkpoints/checkpoint").ok
            assert (workspace / file).read_text() == file
    assert [path.name for path in (workspace / "repairs/case-3").iterdir()] == ["shout"]
    assert list(workspace.glob("repairs/**/.*")) == []
