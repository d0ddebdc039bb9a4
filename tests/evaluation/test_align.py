import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import STORED, write_lines
from tfaf.evaluation.alignment import OwnAttention, Words, merge_subwords, pharaoh
from tfaf.evaluation.heatmaps import heatmap_figure, to_png

ODD = "</script><b>x</b> \"$a^{$\" 'it' &amp; $\\bad$ Việt ALIGNMENTS"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def test_subwords_are_merged_into_words():
    source = Words((), [], np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]))
    target = Words((), [], np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]))
    weights = np.array([[0.3, 0.3, 0.4, 0], [0, 0, 0.2, 0.8], [0.1, 0, 0.2, 0.7], [0, 0, 0, 1]])
    merged = merge_subwords(weights, source, target)
    np.testing.assert_allclose(merged, [[0.6, 0.4, 0], [0.05, 0.2, 0.75], [0, 0, 1]])
    assert pharaoh(merged) == "0-0 1-1"


@pytest.mark.parametrize("kind", ["words", "subwords"])
def test_plots_show_words_as_typed(translators, kind):
    alignment = OwnAttention(translators[kind].graph)(ODD, ODD)
    np.testing.assert_allclose(alignment.panels[0].weights.sum(axis=1), 1, rtol=1e-5)
    figure = heatmap_figure(alignment)
    assert to_png(figure).startswith(b"\x89PNG")  # As a formula, `$\bad$` would raise.
    for labels in (figure.axes[0].get_xticklabels(), figure.axes[0].get_yticklabels()):
        assert [label.get_text() for label in labels] == [*ODD.split(), "</s>"]


def test_own_translations_of_an_export(tfaf, tmp_path):
    source = write_lines(tmp_path / "in", ["The black cat finds the key.", ""])
    tfaf("align", f"--model={STORED}/export", f"--source={source}", f"--output_dir={tmp_path}/out")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["0001.png", "alignments.txt", "index.html", "targets.txt"]
    links, targets = ((tmp_path / "out" / n).read_text("utf-8").splitlines() for n in names[1::2])
    assert links[1] == targets[1] == ""
    pairs = [tuple(map(int, link.split("-"))) for link in links[0].split()]
    assert [target for _, target in pairs] == list(range(len(targets[0].split())))
    assert all(0 <= source < 6 for source, _ in pairs)


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_the_page_in_a_browser(tfaf, tmp_path):
    source = write_lines(tmp_path / "en", ["The black cat finds the key.", ODD])
    target = write_lines(tmp_path / "fr", ["Le chat noir trouve la clé.", ODD])
    files = [f"--source={source}", f"--target={target}", f"--output_dir={tmp_path}"]
    tfaf("align", f"--model={STORED}/subwords", *files)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        events = []
        page.on("pageerror", events.append)
        page.on("request", lambda request: events.append(request.url))
        page.goto((tmp_path / "index.html").as_uri())
        first, odd = page.locator("section").all()
        titles = first.locator("h3").all_inner_texts()
        assert [title[:6] for title in titles] == ["Refere", "Pass A", "Pass B"]
        assert all("KL " in title for title in titles[1:])
        assert sum("(selected)" in title for title in titles) == 1

        panel = first.locator(".panel").first

        def highlight():
            script = "words => words.map(word => getComputedStyle(word).backgroundColor)"
            return panel.locator(".source .word").evaluate_all(script)

        resting = highlight()
        page.keyboard.press("Tab")
        tabbed = highlight()
        panel.locator(".target .word").nth(3).hover()
        pointed = highlight()
        assert len({tuple(each) for each in (resting, tabbed, pointed)}) == 3
        page.locator("h1").hover()
        assert highlight() == resting

        for line in (".source", ".target"):
            assert odd.locator(line).first.inner_text().strip() == f"{ODD} </s>"
        assert page.locator("b").count() == 0
        assert events == [page.url]
