"""The page, in a real browser."""

import functools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import DATA
from tests.serving.servers import running, wait_until
from tfaf import Translator
from tfaf.serving.turns import search_in_turns
from tfaf.text.readers.languages import Languages
from tfaf.translation.engines.results import DetailedHypothesis, LineResult

CHROMIUM = shutil.which("chromium")
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH"),
]
expect.set_options(timeout=60_000)


def capitals(texts, **_):
    for text in texts:
        links = tuple((place, place) for place in range(len(text.split())))
        yield LineResult([DetailedHypothesis(text.upper(), 0.0, (3,), (), links)])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def page(browser, request):
    context, errors = browser.new_context(**getattr(request, "param", {})), []
    context.on("weberror", errors.append)
    yield context.new_page()
    context.close()
    assert not errors


def type_in(page, text):
    page.get_by_label("Text to translate").fill(text)


def test_a_models_words_links_and_warnings_are_shown_as_text(page):
    translator = Translator.load(DATA / "format-2/ctranslate2")
    search = functools.partial(search_in_turns, translator)
    lines = [
        "The black cat finds the key.",
        '<img src=x onerror="document.title=1"> <b>Room</b> 4711',
    ]
    results = [row.hypotheses[0] for row in search(lines, alignments=True)]
    with running(search) as server:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        type_in(page, "\n".join(lines))
        expect(page.locator(".target")).to_have_text([r.text for r in results])
        expect(page.locator(".source")).to_have_text(lines)
        assert results[1].warnings
        expect(page.locator("li")).to_have_text([w.message for r in results for w in r.warnings])
        assert (page.locator("img, b").count(), page.title()) == (0, "English to French")

        marked = page.locator(".source .linked")
        sources = {target: lines[0].split()[source] for source, target in results[0].links}
        page.get_by_role("button").press("Tab")
        expect(marked).to_have_text([sources[0]])
        page.get_by_role("button").focus()
        page.locator(".target .word").nth(3).hover()
        expect(marked).to_have_text([sources[3]])
        page.locator("h1").hover()
        expect(marked).to_have_count(0)
        assert all(url.startswith(server.url) for url in requests)


def test_the_text_outlasts_the_server_and_a_visit_elsewhere_and_has_a_limit(page):
    status = page.get_by_role("status")
    with running(capitals) as server:
        page.goto(server.url)
        expect(page).to_have_title("English to French")
    type_in(page, "Still here.")
    expect(status).to_contain_text("The server cannot be reached. Your text is kept")
    with running(capitals, port=server.address[1], target="deu_Latn"):
        expect(page.locator(".target")).to_have_text("STILL HERE.")
        expect(page).to_have_title("English to German")

        page.goto(f"{server.url}/health")
        page.go_back()
        expect(page.get_by_label("Text to translate")).to_have_value("Still here.")
        expect(page.locator(".target")).to_have_text("STILL HERE.")

        type_in(page, "a " * 50_000)  # Even its bytes are over the limit.
        expect(status).to_contain_text("100,000 characters, and the limit is 2,000")
        assert page.locator("section").count() == 0


@pytest.mark.parametrize("path", ["frontend/settings", "translate"])
def test_a_hung_server_is_reported_and_its_late_answer_is_shown(page, path):
    status, held = page.get_by_role("status"), []
    page.clock.install(time=0)
    with running(capitals) as server:
        page.goto(server.url)
        expect(page).to_have_title("English to French")
        page.clock.pause_at(3600)
        page.route(f"**/{path}", lambda route: held.append(route))
        for text in ("Replaced.", "Late."):
            with page.expect_request(f"**/{path}"):
                type_in(page, text)
                page.clock.run_for(400)
            page.clock.run_for(9_999)
            assert "not answered" not in status.inner_text()
        page.clock.run_for(1)
        expect(status).to_contain_text("The server has not answered yet.")

        wait_until(lambda: page.title() and len(held) == 2)  # A call lets Playwright run handlers.
        held[1].continue_()
        expect(page.locator(".target")).to_have_text("LATE.")
        page.clock.run_for(60_000)
        assert status.inner_text().startswith("Point at a word")


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_lines_are_joined_only_by_the_switch_and_copied_as_shown(page):
    letter = "Subject: Your order of the third of March\nDear Mr. Smith,\nthank you."
    text = f"{letter}\n\n\nIt was late. \n  Paris said\nA\n- b\n \n猫在\n这里\n\n{'x' * 80}\n"
    joined = (
        "Subject: Your order of the third of March Dear Mr. Smith, thank you.\n\n\n"
        f"It was late. Paris said A - b\n \n猫在这里\n\n{'x' * 80}\n"
    )

    def check(expected):
        lines = [line for line in expected.splitlines() if line.strip()]
        expect(page.locator(".source")).to_have_text(lines)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("button", name="Copy").tap()
        expect(page.get_by_role("button")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == expected.upper()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    switch = page.get_by_label("Join the lines between blank lines")
    with running(capitals) as server:
        page.goto(server.url)
        type_in(page, text)
        check(text)
        switch.tap()
        check(joined)
        page.reload()
        check(joined)
        switch.tap()
        check(text)


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_the_bar_names_the_chosen_word_and_never_covers_it(page):
    bar = page.locator("#pair")

    def scroll(word, edge):
        # Scroll events are sent before the next frame.
        word.evaluate("(word, block) => word.scrollIntoView({block})", edge)
        page.evaluate("new Promise(requestAnimationFrame)")

    def check(word, text):
        expect(bar).to_have_text(text)
        own, other = word.bounding_box(), bar.bounding_box()
        upper, lower = sorted([own, other], key=lambda box: box["y"])
        assert upper["y"] + upper["height"] <= lower["y"]
        expect(bar).to_be_in_viewport(ratio=0.99)

    with running(capitals) as server:
        page.goto(server.url)
        type_in(page, " ".join([*(f"word{number}" for number in range(150)), "x" * 200]))
        for side, place, edge in (
            ("target", 80, "end"),
            ("target", 9, "start"),
            ("source", 5, "end"),
        ):
            word = page.locator(f".{side} .word").nth(place)
            scroll(word, edge)
            word.tap()
            check(word, f"word{place} → WORD{place}")
            expect(page.locator(".linked")).to_have_text([f"WORD{place}", f"word{place}"])

        word = page.locator(".target .word").nth(80)
        word.tap()
        for edge in ("end", "start"):
            scroll(word, edge)
            check(word, "word80 → WORD80")

        word = page.locator(".target .word").last
        scroll(word, "center")
        word.tap()
        check(word, f"{'x' * 200} → {'X' * 200}")


def test_a_model_of_several_directions_lets_the_reader_choose(page):
    def naming(texts, direction, **_):
        return capitals([f"{direction} {text}" for text in texts])

    directions = [Languages(*pair.split()) for pair in ("es hch", "en fr", "en es", "hch es")]
    with running(naming, directions=directions) as server:
        page.goto(server.url)
        type_in(page, "a")
        expect(page.locator(".target")).to_contain_text("EN-FR A")
        page.locator("#into").select_option("es")
        expect(page.locator("h1")).to_have_text("English to Spanish")
        page.locator("#from").select_option("es")
        expect(page.locator(".target")).to_contain_text("ES-HCH A")
    with running(capitals) as server:
        page.goto(server.url)
        expect(page.locator("h1")).to_have_text("English to French")
        expect(page.locator("#direction")).to_be_hidden()
