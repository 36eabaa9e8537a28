"""The built site, in a real browser. `.ci/run site` builds it first."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urldefrag

import pytest
from bs4 import BeautifulSoup
from helpers import ROOT

from tritonlab import material

pytestmark = pytest.mark.site

SITE = ROOT / "build/site"
PHONE = {"width": 375, "height": 740}
FAULTS = """() => [
    ...[...document.images].filter(each => !each.naturalWidth).map(each => `no image ${each.src}`),
    ...document.documentElement.scrollWidth > innerWidth ? ["wider than the screen"] : [],
]"""


@pytest.fixture(scope="module")
def pages():
    assert (SITE / "index.html").exists(), "run: python site/build.py"
    return {file: BeautifulSoup(file.read_bytes(), "html.parser") for file in SITE.rglob("*.html")}


@pytest.fixture(scope="module")
def url():
    """Below the root, as on GitHub Pages."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=SITE.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/site/"
        server.shutdown()


def test_the_menu_has_every_lesson_and_every_page_of_the_manual(pages):
    menu = {link["href"] for link in pages[SITE / "index.html"].select(".sidebar-tree a")}
    wanted = [*material.lessons().values(), *ROOT.glob("docs/*.md")]
    assert {str(page.relative_to(ROOT).with_suffix(".html")) for page in wanted} <= menu


def test_a_lesson_shows_its_stored_outputs(pages):
    for notebook in material.lessons().values():
        outputs = pages[SITE / f"notebooks/{notebook.stem}.html"].select(".cell_output")
        assert "Your own Triton 2.51.0 is running" in outputs[0].text


def test_every_link_within_the_site_leads_somewhere(pages):
    places = {file: {tag["id"] for tag in soup.select("[id]")} for file, soup in pages.items()}
    broken = []
    for file, soup in pages.items():
        for link in soup.select("a[href]:not([href^='https://'])"):
            path, place = urldefrag(unquote(link["href"]))
            target = (file.parent / path).resolve() if path else file
            if not target.is_file() or (place and place not in places[target]):
                broken.append((file.name, link["href"]))
    assert broken == []


def test_every_page_fits_a_phone_and_loads_nothing_from_elsewhere(page, pages, url):
    faults = []

    def refuse(route):
        faults.append((page.url, f"asked for {route.request.url}"))
        route.abort()

    page.route(lambda address: not address.startswith(url), refuse)
    page.on("response", lambda reply: reply.status < 400 or faults.append((page.url, reply.url)))
    page.on("pageerror", lambda error: faults.append((page.url, error.message)))
    page.set_viewport_size(PHONE)
    for file in pages:
        page.goto(f"{url}{file.relative_to(SITE)}")
        faults += [(page.url, fault) for fault in page.evaluate(FAULTS)]
    assert faults == []


def test_search_finds_a_lesson_and_a_page_of_the_manual(page, url):
    page.goto(url)
    page.get_by_placeholder("Search").fill("max_queue_delay_microseconds")
    page.keyboard.press("Enter")
    for found in ("04_dynamic_batching", "cheat-sheet"):
        page.locator(f"#search-results a[href*='{found}']").first.wait_for()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_table_of_results_follows_the_readers_colours(page, url, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{url}notebooks/03_measuring.html")

    def is_dark(selector, part):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{part}")
        return int(colour.partition("(")[2].split(",")[0]) < 128

    assert is_dark("body", "backgroundColor") == (scheme == "dark")
    assert is_dark(".cell_output tbody tr", "backgroundColor") == (scheme == "dark")
    assert is_dark(".cell_output td", "color") == (scheme == "light")
