import pytest

NEXT_SCREEN = """panel => panel.scrollTop + panel.clientHeight >= panel.scrollHeight - 1
    ? panel.scrollTo(0, 0) : panel.scrollBy(0, 500)"""


def choose(page, menu, item):
    page.locator(".lm-MenuBar-item", has_text=menu).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).filter(visible=True).last.click()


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


def log_in(page, room, login, password=None):
    page.goto(f"{room.url}hub/login")
    fill_in_login(page, room, login, password)


def fill_in_login(page, room, login, password=None):
    page.fill("#username_input", login)
    page.fill("#password_input", password or room.find([login])[0].password)
    page.click("#login_submit")


def open_lesson_01(page):
    """From the start page, on which JupyterLab opens."""
    page.locator(".jp-MarkdownViewer").get_by_role("link", name="01 · ").first.click()
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()


def run_in_a_new_cell(page, code):
    scroll_to(page, "Your model works in a notebook").click()
    page.keyboard.press("b")
    page.locator(".jp-CodeCell.jp-mod-active .cm-content").click()
    page.keyboard.insert_text(code)
    page.keyboard.press("Control+Enter")
