import pytest
from helpers import CONFIG, ask, write_model

from tritonlab.server import live
from tritonlab.server.quick_loading import QuickLoadingServer

COMPLETING = """
def complete(config):
    config.add_output({"name": "EXTRA", "data_type": "TYPE_STRING", "dims": [1]})
    return config

TritonPythonModel.auto_complete_config = staticmethod(complete)
"""


@pytest.fixture
def server(tmp_path):
    write_model(tmp_path, top="print('imported', flush=True)")
    with QuickLoadingServer(tmp_path, config_name=None, gpu=False) as server:
        yield server


def test_a_model_is_imported_once(server):
    assert ask(server.load("echo")) == "hi"
    assert server.log().count("imported") == 1


@pytest.mark.parametrize("inherited", [False, True])
def test_a_model_still_completes_its_config_and_others_stay(server, tmp_path, inherited):
    echo = server.load("echo")
    config = CONFIG.partition("output")[0] if inherited else CONFIG
    folder = write_model(tmp_path, "completing", config=config)
    (folder / "elsewhere.txt").write_text(COMPLETING)
    with (folder / "1/model.py").open("a") as code:
        elsewhere = f"exec(open({str(folder / 'elsewhere.txt')!r}).read())"
        code.write(elsewhere if inherited else COMPLETING)
    assert live.config(server.load("completing"))["output"][-1]["name"] == "EXTRA"
    assert ask(echo) == "hi"
