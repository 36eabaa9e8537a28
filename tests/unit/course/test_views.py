import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tritonlab import LabError
from tritonlab.course import verdicts, views

SOURCE = """\
class Model:
    @staticmethod
    def run():
        return "é"

def run(): ...
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_symbol_is_cut_out_with_its_decorators(tmp_path, encoding, newline):
    path = tmp_path / "model.py"
    path.write_text(SOURCE, encoding=encoding, newline=newline)
    assert views.excerpt(path, "Model.run") == '@staticmethod\ndef run():\n    return "é"'
    assert views.excerpt(path, "run") == "def run(): ..."


def test_a_folder_is_a_tree_without_clutter(tmp_path):
    for name in (
        "m/1/model.py",
        "m/1/__pycache__/x.pyc",
        "m/.ipynb_checkpoints/c",
        "m/config.pbtxt",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert views.excerpt(tmp_path / "m") == "m/\n├── 1/\n│   └── model.py\n└── config.pbtxt"


@pytest.mark.parametrize(
    ("content", "symbol", "cause"),
    [
        (SOURCE, "rnu", "These exist: Model, run"),
        ("def (", "run", "not valid Python"),
        ("#" * 200_001, None, "too long"),
    ],
    ids=["symbol", "syntax", "size"],
)
def test_what_cannot_be_shown_says_why(tmp_path, content, symbol, cause):
    (tmp_path / "model.py").write_text(content, encoding="utf-8")
    with pytest.raises(LabError, match=cause):
        views.show(tmp_path / "model.py", symbol)


@given(*[st.text("`~<b>$#*\n a", min_size=1)] * 2)
def test_shown_text_stays_text(title, text):
    shown = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "display", lambda data, **_: shown.append(data["text/markdown"]))
        views.display_code(f"file {title}", text, "text", [])
    _, heading, _, code = MarkdownIt().parse(shown[0])
    assert [child.type for child in heading.children] == ["code_inline"]
    assert code.content == f"{text}\n"


def test_a_verdict_escapes_the_learners_text(monkeypatch):
    shown = []
    monkeypatch.setattr(verdicts, "display", lambda data, **_: shown.append(data["text/html"]))
    verdicts.display_verdict("name", verdicts.WRONG, "<img src=x>")
    assert "&lt;img src=x&gt;" in shown[0]
