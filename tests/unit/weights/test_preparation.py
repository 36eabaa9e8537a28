import re

import pytest
from helpers import CONFIG, ROOT, tritonlab, write_model

from tritonlab import LabError, weights
from tritonlab.weights.cache import make_once
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository

LID = "fasttext-language-identification"


def test_every_hub_model_is_pinned_to_a_revision():
    folders = repository.find_models([ROOT / "model_repository", ROOT / "practice"]).values()
    named = [repository.parameters(repository.read_config(f)).get("weights") for f in folders]
    on_hub = [w for w in [*named, *load_track("gpu").weights.values()] if w and w[0] != "$"]
    assert {len(w.partition("@")[2]) for w in on_hub} == {40}


def test_the_gpu_track_swaps_in_metas_model_unless_the_user_chose_another(tmp_path, monkeypatch):
    prepared = []
    monkeypatch.setattr(weights, "prepare", prepared.append)
    gpu = load_track("GPU")
    overrides = weights.prepare_model(ROOT / "model_repository" / LID, gpu)
    assert overrides["weights"].startswith("facebook/fasttext-language-identification@")

    own = 'parameters { key: "weights" value: { string_value: "/my/model" } }'
    assert weights.prepare_model(write_model(tmp_path, LID, config=CONFIG + own), gpu) == {}
    assert prepared == [overrides["weights"], "/my/model"]


def test_an_interrupted_build_is_redone_and_a_finished_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITONLAB_CACHE", str(tmp_path))

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_once("thing", interrupted)
    made = make_once("thing", lambda folder: (folder / "whole").touch())
    assert [path.name for path in make_once("thing", interrupted).iterdir()] == ["whole"]
    assert made == tmp_path / "thing"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(LabError, match="absent does not exist"):
        weights.prepare(str(tmp_path / "absent"))


def test_an_unreachable_hub_says_what_to_do(tmp_path, closed_port):
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{closed_port}", "HF_HUB_CACHE": tmp_path}
    done = tritonlab("fetch", env=environment)
    assert re.search(r"Could not download [\w-]+/[\w-]+@", done.stderr)
    assert "Traceback" not in done.stderr
