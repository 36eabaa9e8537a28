"""The converter, the validator and the loader."""

import hashlib
import re
import shutil
from pathlib import Path

import pytest
import torch
from ft_helpers import checkpoint, tiny
from helpers import DATA, python, run, tritonlab, tritonlab_here
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab import LabError, weights
from tritonlab.engines.fastertransformer import converter, loading, validate
from tritonlab_tools.engines.fastertransformer import ini


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return checkpoint(tiny("gated"), tmp_path_factory.mktemp("gated"), tp=2)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / original.name)


def edit_ini(folder, old, new):
    text = (folder / "config.ini").read_text()
    assert re.search(old, text)
    (folder / "config.ini").write_text(re.sub(old, new, text))


@pytest.mark.parametrize("tp", [1, 2])
@pytest.mark.parametrize("model", ["google-t5/t5-small", "distilbert/distilgpt2"])
def test_the_files_equal_those_of_fts_own_converters(model, tp, tmp_path):
    lines = (DATA / f"ft-checksums/{Path(model).name}.tp{tp}.fp32.sha256").read_text().splitlines()
    made = converter.convert(Path(weights.source_folder(model)), tmp_path, name=model, tp=tp)
    digests = {
        f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}" for f in made.glob("*.bin")
    }
    assert validate(made) == []
    shutil.rmtree(made)
    assert digests == set(lines)


@pytest.mark.parametrize(("tp", "dtype"), [(1, "fp32"), (2, "fp16"), (3, "fp32"), (6, "fp32")])
@pytest.mark.parametrize("kind", ["t5", "gated", "gpt"])
def test_a_loaded_checkpoint_computes_what_the_original_did(kind, tp, dtype, tmp_path):
    model = tiny(kind)
    made = checkpoint(model, tmp_path, tp=tp, dtype=dtype)
    loaded = loading.load(made, "GPT" if kind == "gpt" else "T5", tp)
    if dtype == "fp16":
        model = model.half().float()
    ids = torch.tensor([[5, 9, 30, 2, 17]])
    inputs = {"input_ids": ids} | ({} if kind == "gpt" else {"decoder_input_ids": ids})
    torch.testing.assert_close(loaded(**inputs).logits, model(**inputs).logits)


def test_config_ini_has_what_fts_converters_get_wrong(original, tmp_path):
    assert ini.read(original / "config.ini")["decoder"]["tie_word_embeddings"] == "False"
    gpt = ini.read(checkpoint(tiny("gpt"), tmp_path) / "config.ini")["gpt"]
    assert (float(gpt["layernorm_eps"]), gpt["inter_size"]) == (1e-5, "36")


def test_a_models_name_stays_one_value(tmp_path):
    tiny("gpt").save_pretrained(tmp_path)
    made = converter.convert(tmp_path, tmp_path, name="a\n[encoder]\nx = 100% ; é")
    assert (list(ini.read(made / "config.ini")), validate(made)) == (["gpt"], [])


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, {"tp": 4}, "6 attention heads .* must be one of 1, 2, 3, 6"),
        ({}, {"tp": 0}, "cannot be split 0 ways"),
        ({}, {"dtype": "int8"}, "Use fp32 or fp16"),
        ({"relative_attention_max_distance": 64}, {}, "FT can only run 128"),
    ],
)
def test_the_impossible_is_refused_before_anything_is_written(changes, options, cause, tmp_path):
    with pytest.raises(LabError, match=cause):
        checkpoint(tiny("t5", **changes), tmp_path, **options)
    assert not (tmp_path / "out").exists()


def test_missing_weights_are_not_made_up(tmp_path):
    model = tiny("t5")
    del model.decoder.block[2]
    with pytest.raises(LabError, match=r"lacks \d+ weights, such as decoder.block.2"):
        checkpoint(model, tmp_path)


def test_a_failed_run_keeps_the_earlier_checkpoint(tmp_path):
    model = tiny("gpt")
    made = checkpoint(model, tmp_path)
    before = {file.name: file.read_bytes() for file in made.iterdir()}
    with pytest.raises(LabError, match="Add --force"):
        checkpoint(model, tmp_path)
    model.transformer.h[1].ln_2.bias.data[0] = 1e6
    with pytest.raises(LabError, match="fp16 cannot hold"):
        checkpoint(model, tmp_path, dtype="fp16", force=True)
    assert {file.name: file.read_bytes() for file in made.iterdir()} == before
    assert [path.name for path in made.parent.glob("*/")] == ["1-gpu"]
    (made / "notes.txt").touch()
    with pytest.raises(LabError, match="more than a checkpoint"):
        checkpoint(model, tmp_path, force=True)


def test_a_killed_run_leaves_nothing_that_looks_complete(tmp_path):
    model = tiny("gpt")
    model.save_pretrained(tmp_path / "source")
    killed = python("""
        import os, sys
        from pathlib import Path
        from tritonlab.engines.fastertransformer.converter import convert

        sys.addaudithook(lambda event, a: event == "open" and "layers.1" in str(a) and os._exit(9))
        convert(Path("source"), Path("out"), name="tiny")
    """)
    assert run(killed, cwd=tmp_path).returncode == 9
    assert list(tmp_path.glob("out/.*/*.bin"))
    assert not [*tmp_path.glob("out/*-gpu"), *tmp_path.rglob("config.ini")]
    assert validate(checkpoint(model, tmp_path)) == []
    assert [path.name for path in tmp_path.glob("out/*/")] == ["1-gpu"]


def test_each_missing_key_and_bad_file_is_named(folder):
    edit_ini(folder, "eos_token_id.*\n|_name_or_path.*\n", "")
    (folder / "lm_head.weight.bin").unlink()
    (folder / "decoder.block.2.layer.2.DenseReluDense.wi2.weight.1.bin").unlink()
    (folder / "encoder.final_layer_norm.weight.bin").write_bytes(bytes(65))
    (folder / "decoder.final_layer_norm.weight.bin").write_bytes(bytes(60))
    assert sorted(validate(folder)) == [
        "config.ini: [decoder] lacks eos_token_id",
        "config.ini: [encoder] lacks _name_or_path",
        "decoder.block.2.layer.2.DenseReluDense.wi2.weight.1.bin: missing",
        "decoder.final_layer_norm.weight.bin: 60 bytes, where 64 are needed",
        "encoder.final_layer_norm.weight.bin: 65 bytes, where 64 are needed",
        "lm_head.weight.bin: missing",
    ]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("_or_max_pos_seq_len", "", f"[decoder] lacks {ini.BUCKETS}"),
        ("weight_data_type.*", "", "[encoder] lacks weight_data_type"),
        ("fp32", "fp16", "64 bytes, where 32 are needed"),
        ("fp32", "FP16", "not one of fp32, fp16"),  # FT would read them as fp32
        ("embeddings = False", "embeddings = True", "tie_word_embeddings must be False"),
        ("activation = True", "activation = no", "use_gated_activation must be True"),
        ("num_layers = 2", "num_layers = 99999999", "from 1 to 1,000"),
        ("d_ff = 36", "d_ff = 35", "cannot be split 2 ways"),
        (r"\[(..)coder", r"[\1", "has no [encoder]"),
    ],
)
def test_a_wrong_setting_is_named(folder, old, new, problem):
    edit_ini(folder, old, new)
    assert problem in "\n".join(validate(folder))
    with pytest.raises(LabError, match="cannot be served"):
        loading.load(folder, "T5", 2)


def test_config_ini_may_be_saved_as_editors_do(folder):
    text = (folder / "config.ini").read_text().replace("[encoder]", "; mine\n\n[Encoder]")
    text = text.replace("d_kv = 4", "D_KV=4 ; each head")
    (folder / "config.ini").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert validate(folder) == []
    (folder / "config.ini").write_text(text, encoding="utf-16")
    with pytest.raises(LabError, match="Save it as UTF-8"):
        validate(folder)


def test_a_damaged_config_ini_is_judged_or_refused_by_name(folder):
    good = (folder / "config.ini").read_bytes()

    @settings(max_examples=150)
    @given(st.integers(0, len(good)), st.integers(0, 20), st.binary(max_size=8))
    def damage(start, length, inserted):
        (folder / "config.ini").write_bytes(good[:start] + inserted + good[start + length :])
        try:
            assert all("\n" not in problem for problem in validate(folder))
        except LabError as error:
            assert "config.ini" in str(error)

    damage()


def test_the_loader_refuses_by_name_what_only_ft_runs(folder):
    with pytest.raises(LabError, match=r"model_type is GPT, but config.ini has \[encoder\]"):
        loading.load(folder, "GPT", 2)
    edit_ini(folder, "t5_with_bias = False", "t5_with_bias = 1")
    with pytest.raises(LabError, match="t5_with_bias"):
        loading.load(folder, "T5", 2)


def test_the_commands(tmp_path, monkeypatch):
    tiny("gpt").save_pretrained(tmp_path / "my modèle")
    done = tritonlab("convert", "my modèle", "out", "--tp", "3", "--dtype", "FP16", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    monkeypatch.chdir(tmp_path)
    assert tritonlab_here("validate", "out/3-gpu").returncode == 0
    for arguments, message in [
        (["validate", "out/3-gpu", "--tp", "6"], "dense.weight.5.bin: missing"),
        (["validate", "out/3-gpu", "--tp", "1"], "converted for tensor-parallel size 3, not 1"),
        (["validate", "out"], "Name out/3-gpu."),
        (["validate", "out/1-gpu"], "no folder out/1-gpu. Name out/3-gpu."),
    ]:
        done = tritonlab_here(*arguments)
        assert (done.returncode, message in done.stdout + done.stderr) == (1, True)
    done = tritonlab("convert", "t5 small", "out")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "neither a folder nor a hub id" in done.stderr
