import pytest

NEXT_SCREEN = """panel => panel.scrollTop + panel.clientHeight >= panel.scrollHeight - 1
    ? panel.scrollTo(0, 0) : panel.scrollBy(0, 500)"""


def choose(page, menu, item):
    page.locator(".lm-MenuBar-item", has_text=menu).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def scroll_to(page, text):
    """JupyterLab draws only the cells in view."""
    notebook = page.locator(".jp-Notebook .jp-WindowedPanel-outer")
    target = notebook.get_by_text(text).filter(visible=True).first
    notebook.evaluate("panel => panel.scrollTo(0, 0)")
    for _ in range(1000):
        if target.count():
            target.evaluate("element => element.scrollIntoView()")
            return target
        notebook.evaluate(NEXT_SCREEN)
        page.wait_for_timeout(100)
    pytest.fail(f"never saw {text!r}")
