"""A load runs the code as it is now, or says why it cannot."""

import os
import shutil

import pytest
from helpers import CONFIG, DATA, ask, write_model

from tritonlab import LabError
from tritonlab.server import EmbeddedServer, LoadError
from tritonlab_tools.client.calls import call

SETTING = 'parameters { key: "%s" value: { string_value: "%s" } }\n'
READ_SETTINGS = "sorted(value['string_value'] for value in self.config['parameters'].values())"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return tmp_path_factory.mktemp("repository")


@pytest.fixture(scope="module")
def server(repository):
    with EmbeddedServer(repository) as server:
        yield server


def edit_unnoticeably(path, old, new):
    """As an edit of the same size within one second looks to Python's bytecode cache."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_reload_runs_edits_to_the_model_and_its_siblings(server, repository):
    folder = write_model(
        repository, "edited", "('aaa', beside.X, above.X)", top="import beside, above"
    )
    files = [folder / "1/model.py", folder / "1/beside.py", folder / "above.py"]
    for sibling in files[1:]:
        sibling.write_text("X = 'aaa'")
    assert ask(server.load("edited")) == "('aaa', 'aaa', 'aaa')"
    for file in files:
        edit_unnoticeably(file, "aaa", "bbb")
    assert ask(server.load("edited")) == "('bbb', 'bbb', 'bbb')"


def test_reload_runs_an_edit_outside_the_models_folder(server, repository, tmp_path):
    (tmp_path / "far.py").write_text("X = 'old'")
    write_model(repository, "far", "far.X", top=f"sys.path.append({str(tmp_path)!r}); import far")
    assert ask(server.load("far")) == "old"
    (tmp_path / "far.py").write_text("X = 'newer'")
    assert ask(server.load("far")) == "newer"


def test_reload_revives_a_crashed_model(server, repository):
    write_model(repository, "crash", "os._exit(1) if text == 'die' else text")
    crash = server.load("crash")
    assert call(crash, {"IN": "die"}).status == "INTERNAL"
    assert ask(server.load("crash")) == "hi"


def test_overridden_parameters_keep_the_rest_and_last_for_one_load(server, repository):
    config = CONFIG + SETTING % ("a", "a-file") + SETTING % ("b", "b-file")
    write_model(repository, "settings", READ_SETTINGS, config=config)
    assert ask(server.load("settings", parameters={"a": "a-call"})) == "['a-call', 'b-file']"
    assert ask(server.load("settings")) == "['a-file', 'b-file']"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"top": "def broken(:"}, "SyntaxError"),
        ({"top": "import not_installed"}, "No module named 'not_installed'"),
        ({"initialize": "raise KeyError('weights')"}, "KeyError"),
        ({"config": CONFIG + "max_batch: 4"}, 'config.pbtxt:5:1 .*no field named "max_batch"'),
        ({"config": CONFIG + 'name: "other"'}, "directory name must equal model name"),
    ],
)
def test_a_failed_reload_raises_its_cause_and_the_old_code_serves_on(
    server, repository, fault, cause
):
    write_model(repository, "failing")
    failing = server.load("failing")
    write_model(repository, "failing", "'new'", **fault)
    with pytest.raises(LoadError, match=cause) as raised:
        server.load("failing")
    assert "CudaDriverHelper" not in str(raised.value)
    assert "/tmp/tritonlab-" not in str(raised.value)
    assert ask(failing) == "hi"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            {"initialize": "pb_utils.Logger.log_info('now stuck'); time.sleep(600)"},
            r"(?s)within 12 s.*now stuck",
        ),
        ({"config": CONFIG + 'default_model_filename: "x.py"'}, r"not found in .*stuck/1/x\.py"),
    ],
)
def test_a_hung_load_raises_and_the_server_recovers(tmp_path, fault, cause):
    write_model(tmp_path, "bystander")
    write_model(tmp_path, "stuck", **fault)
    with EmbeddedServer(tmp_path, models=["bystander"], timeout=12) as server:
        bystander = server.endpoint("bystander")
        with pytest.raises(LoadError, match=cause):
            server.load("stuck")
        assert ask(bystander) == "hi"
        write_model(tmp_path, "stuck")
        assert ask(server.load("stuck")) == "hi"


def test_a_hung_start_raises(tmp_path):
    write_model(tmp_path, initialize="time.sleep(600)")
    with pytest.raises(LoadError, match="did not start within 2 s"):
        EmbeddedServer(tmp_path, models=["echo"], timeout=2)


def test_a_config_name_selects_its_file_where_there_is_one(tmp_path):
    for name in ("both", "plain"):
        write_model(tmp_path, name, READ_SETTINGS, config=CONFIG + SETTING % ("a", "default"))
    (tmp_path / "both/configs").mkdir()
    (tmp_path / "both/configs/fast.pbtxt").write_text(CONFIG + SETTING % ("a", "fast"))
    with EmbeddedServer(tmp_path, models=["both", "plain"], config_name="fast") as server:
        assert ask(server.endpoint("both")) == "['fast']"
        assert ask(server.endpoint("plain")) == "['default']"
    for wrong in ("Fast", "fsat", "", "../config"):
        with pytest.raises(LabError, match=r"no config named.*These exist: fast\."):
            EmbeddedServer(tmp_path, config_name=wrong)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("byte-order-mark", "byte-order mark"),
        ("curly-quotes", "straight quotes"),
        ("ensemble-gap", "'midle', is not connected"),
        ("ensemble-shapes-disagree", "inconsistent shape"),
        ("ensemble-step-without-version", "required version 0 is not loaded"),
        ("ensemble-without-version-folder", "at least one version"),
        ("gpu-kind-without-gpu", "no GPUs are available"),
        ("missing-package", "sentence_polisher"),
        ("missing-packed-environment", r"env\.tar\.gz"),
        ("misspelt-field", "max_queue_delay_ms"),
        ("model-filename-differs", r"not found in .*echo\.py"),
        ("name-differs-from-folder", "directory name must equal model name"),
        ("placeholder-in-number", "triton_max_batch_size"),
        ("stray-folder", "'reports'"),
        ("version-folder-v1", "'v1'"),
    ],
)
def test_a_faulty_repository_fails_to_start_with_its_root_cause(tmp_path, sample, cause):
    repository = shutil.copytree(DATA / f"faults/static/{sample}", tmp_path / sample)
    with pytest.raises(LoadError, match=cause):
        EmbeddedServer(repository, models=[model.name for model in repository.iterdir()])


def test_an_ensemble_does_not_load_its_steps_again(tmp_path):
    write_model(tmp_path)
    (tmp_path / "chain/1").mkdir(parents=True)
    (tmp_path / "chain/config.pbtxt").write_text(
        CONFIG.replace('backend: "python"', 'platform: "ensemble"')
        + """ensemble_scheduling { step { model_name: "echo" model_version: -1
        input_map { key: "IN" value: "IN" } output_map { key: "OUT" value: "OUT" } } }"""
    )
    with EmbeddedServer(tmp_path) as server:
        server.load("echo")
        assert ask(server.load("chain")) == "hi"
        assert server.log().count("loading: echo") == 1


def test_a_model_that_never_lets_go_is_unloaded_by_a_restart(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tritonlab.server.embedded.UNLOAD_SECONDS", 1)
    write_model(tmp_path)
    write_model(tmp_path, "stuck", initialize="type(self).finalize = lambda self: time.sleep(99)")
    with EmbeddedServer(tmp_path, models=["echo", "stuck"]) as server:
        server.unload("stuck")
        assert (ask(server.endpoint("echo")), server.is_loaded("stuck")) == ("hi", False)
    assert "restarted without it" in capsys.readouterr().err
