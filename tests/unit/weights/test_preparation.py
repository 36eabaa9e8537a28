import pytest
from helpers import CONFIG, DATA, ROOT, write_model

from tritonlab import LabError, weights
from tritonlab.weights.recipes import find_recipe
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


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("fasttext-small-1", "tritonlab.weights.language_id"),
        ("ct2-float32/owner/name@main", "tritonlab.weights.ctranslate2_model"),
        ("ft-fp16/owner/name/2-gpu/", "tritonlab"),
        *((name, None) for name in ["", "mine", "fasttext-small-1/more", "mine/fasttext-small-1"]),
        *(
            (name, None)
            for name in ["ct2-int8/../..", "ct2-int4/a/b", "ft-fp32/a/b", "ft-fp32/a/b/2"]
        ),
    ],
)
def test_only_a_whole_and_known_name_has_a_recipe(name, program):
    recipe = find_recipe(name)
    assert (recipe and recipe.run[0]) == program


def test_whatever_a_course_config_takes_from_the_cache_has_a_recipe():
    named = {
        name for track in ("cpu", "gpu") for name in weights.weights_of_track(load_track(track))
    }
    made = [name.removeprefix("$TRITONLAB_CACHE/") for name in named if name.startswith("$")]
    assert made and [name for name in made if not find_recipe(name)] == []


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(LabError, match="absent does not exist"):
        weights.prepare(str(tmp_path / "absent"))


def test_a_cut_file_in_ones_own_folder_is_named_and_left_alone(tmp_path):
    whole = (DATA / "weights/fasttext/model.bin").read_bytes()
    (tmp_path / "model.bin").write_bytes(whole)
    weights.prepare(str(tmp_path))
    (tmp_path / "model.bin").write_bytes(whole[:-1])
    with pytest.raises(LabError, match=r"model\.bin is cut short"):
        weights.prepare(str(tmp_path))
    assert (tmp_path / "model.bin").read_bytes() == whole[:-1]
