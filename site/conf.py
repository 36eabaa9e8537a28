"""Sphinx's settings. site/build.py gathers the pages, and runs Sphinx."""

from typing import Any

from sphinx.highlighting import lexer_classes

project = "tritonlab"
extensions = ["myst_nb", "sphinx_copybutton"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # `show` displays files as Markdown
myst_heading_anchors = 4
myst_update_mathjax = False
smartquotes = False  # or a flag's two hyphens would become a dash
suppress_warnings = ["misc.highlighting_failure"]  # a config's template has ${placeholders}

html_theme = "furo"
html_title = "tritonlab"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_favicon = "static/icon.svg"
html_copy_source = False
html_show_copyright = False
html_use_index = False


def no_next_button(app: Any, name: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """What comes next depends on the reader's path, and each lesson says it."""
    context["prev"] = context["next"] = None


def setup(app: Any) -> None:
    # Pygments has no lexer for config.pbtxt. Python's knows its comments, strings and numbers.
    app.add_lexer("protobuf", lexer_classes["python"])
    app.connect("html-page-context", no_next_button)
