"""What must hold for a class in processes and in containers alike."""

from browser_helpers import choose, fill_in_login, log_in, open_lesson_01

from tritonlab.classroom import hub

ANSWER = (
    "language_of = lambda text: ask(lid, text, 'SRC_LANG'); lab.check('language-of', language_of)"
)
# As JupyterLab itself does, with the token that the page was given.
SAVE = """async name => {
    const config = JSON.parse(document.getElementById('jupyter-config-data').textContent);
    const response = await fetch(`${config.baseUrl}api/contents/${name}`, {
        method: 'PUT',
        headers: {Authorization: `token ${config.token}`},
        body: JSON.stringify({type: 'file', format: 'text', content: 'mine'}),
    });
    return response.ok;
}"""
CONNECT = """async () => {
    const config = JSON.parse(document.getElementById('jupyter-config-data').textContent);
    const headers = {Authorization: `token ${config.token}`};
    const [kernel] = await (await fetch(`${config.baseUrl}api/kernels`, {headers})).json();
    const origin = location.origin.replace('http', 'ws');
    window.channel = new WebSocket(`${origin}${config.baseUrl}api/kernels/${kernel.id}/channels`);
    await new Promise(opened => window.channel.onopen = opened);
}"""


def new_page(page, cookies=()):
    """A page in a browser of its own."""
    context = page.context.browser.new_context(ignore_https_errors=True)
    context.set_default_timeout(120_000)
    context.add_cookies(list(cookies))
    return context.new_page()


def opens_a_seat(page, room, login, cookies):
    visitor = new_page(page, cookies)
    visitor.goto(f"{room.url}user/{login}/lab")
    opened = "/hub/login" not in visitor.url
    visitor.context.close()
    return opened


def log_out_and_hand_over(page, room, leaving, arriving):
    """Returns the cookies of the one who left."""
    first = new_page(page)
    log_in(first, room, leaving)
    open_lesson_01(first)
    second = first.context.new_page()
    second.goto(f"{room.url}user/{leaving}/lab/workspaces/second")
    second.locator("#jp-MainMenu").wait_for()
    second.evaluate(CONNECT)
    cookies = first.context.cookies()
    assert second.evaluate(SAVE, "before.txt") and opens_a_seat(page, room, leaving, cookies)

    first.on("dialog", lambda dialog: dialog.accept())  # about unsaved changes
    choose(first, "File", "Log Out")
    first.get_by_text("A lab course on NVIDIA Triton Inference Server").wait_for()
    second.wait_for_function("window.channel.readyState === WebSocket.CLOSED")
    hub.start_seat(room, leaving)  # so that it is the session that is refused
    assert not second.evaluate(SAVE, "after.txt")
    assert not (room.workspace(leaving) / "after.txt").exists()
    assert not opens_a_seat(page, room, leaving, cookies)

    # The tab that was left behind, while that seat runs and when it does not.
    first.goto(f"{room.url}user/{leaving}/lab")
    fill_in_login(first, room, arriving)
    first.wait_for_url(f"**/user/{arriving}/lab**")
    hub.stop_seat(room, leaving)
    first.goto(f"{room.url}user/{leaving}/lab")
    first.wait_for_url(f"**/user/{arriving}/lab**")
    first.context.close()
    return cookies
