"""What a check tells a learner whose model prints, raises, or never answers."""

import shutil

import psutil
import pytest
from helpers import eventually

from tritonlab import LabError
from tritonlab.course import Lesson, exercises, servers, show
from tritonlab.course.exercises import Edit, Move
from tritonlab_tools.client.calls import call

CODE = "1/model.py"
RIGHT = Edit(CODE, "len(rows[0])", "len(rows[0].decode())")
ENDLESS = Edit(CODE, "        return responses", "        while True:\n            pass")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workspace)
        patch.setattr(exercises, "PATIENCE_SECONDS", 3)
        patch.setattr(servers, "UNLOAD_SECONDS", 1)
        lab = Lesson("01", workspace=workspace)
        yield lab
        lab.close()


def change(lab, folder, *edits):
    lab.restore(folder)
    for edit in edits:
        edit.apply(lab.workspace / folder)


def verdict(lab, capsys, *edits):
    change(lab, "practice/count-characters", *edits)
    lab.check("count-characters")
    return capsys.readouterr().out


def stubs(lab):
    return lab._servers.own(None).stubs("count-characters")


def test_what_a_model_prints_is_shown_once_in_any_script(lab, capsys):
    shown = verdict(
        lab, capsys, RIGHT, Edit(CODE, "return responses", "print('été <b>'); return responses")
    )
    assert "count-characters: passed" in shown
    assert "The model printed\\nété <b>" in shown
    assert "été &lt;b&gt;" in shown
    assert "printed" not in verdict(lab, capsys, RIGHT)
    lab.log(containing="été")
    assert "été <b>" in capsys.readouterr().out


def test_a_forgotten_return_is_named(lab, capsys):
    shown = verdict(lab, capsys, Edit(CODE, "return responses", "pass"))
    assert "Does execute end with `return responses`" in shown
    assert "count-characters: passed" in verdict(lab, capsys, RIGHT)


def test_an_endless_loop_is_named_and_stopped(lab, capsys):
    assert "a loop that never ends" in verdict(lab, capsys, ENDLESS)
    assert eventually(lambda: all(stub.cpu_percent(0.3) < 5 for stub in stubs(lab)))
    assert "count-characters: passed" in verdict(lab, capsys, RIGHT)


def test_an_endless_loop_met_outside_a_check_ends_after_the_repair(lab):
    change(lab, "practice/count-characters", ENDLESS)
    model = lab.load("count-characters")
    stuck = max(stubs(lab), key=psutil.Process.create_time)
    assert call(model, {"INPUT_TEXT": "día"}, timeout=1).status == "DEADLINE_EXCEEDED"
    change(lab, "practice/count-characters", RIGHT)
    lab.load("count-characters")
    assert eventually(lambda: stuck not in stubs(lab))
    assert call(model, {"INPUT_TEXT": "día"}).outputs == {"LENGTH": [3]}


def test_a_deleted_model_says_how_to_get_it_back(lab, capsys):
    shutil.rmtree(lab.workspace / "practice/count-characters")
    lab.check("count-characters")
    assert "lab.restore(" in capsys.readouterr().out


def test_a_deleted_file_says_how_to_get_it_back(lab, capsys):
    assert "lab.restore('practice/count-characters')" in verdict(lab, capsys, Move(CODE, "1/x.py"))
    change(lab, "practice/hello", Move("1"))
    with pytest.raises(LabError, match=r"lab\.restore\('practice/hello/1/model\.py'\)"):
        show("practice/hello/1/model.py")


def test_a_config_name_that_only_a_scratch_copy_has_is_refused(lab):
    configs = lab.scratch("language-id").folder / "configs"
    (configs / "batching.pbtxt").rename(configs / "Batching.pbtxt")
    with pytest.raises(LabError, match="These exist: batching"):
        lab.serve("language-id", "Batching")


def test_a_case_names_its_own_file(lab, capsys):
    change(lab, "repairs/case-7", Edit("shout/" + CODE, '"INPUT_TEXT"', '"WORDS"'))
    capsys.readouterr()
    Lesson("14", workspace=lab.workspace).check("case-7")
    shown = capsys.readouterr().out
    assert " repairs/case-7/shout/1/model.py(" in shown
    assert "practice/" not in shown


def test_a_hidden_folder_does_not_fail_a_case(lab, capsys):
    change(lab, "repairs/case-3", Move("measurements", ".ipynb_checkpoints"))
    Lesson("14", workspace=lab.workspace).check("case-3")
    assert "case-3: passed" in capsys.readouterr().out
