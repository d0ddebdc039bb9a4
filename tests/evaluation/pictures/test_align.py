import io
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from tests.helpers import DEMO, STORED, write_lines
from tfaf.evaluation.pictures import heatmaps
from tfaf.evaluation.pictures.alignment import Alignment, OwnAttention, Panel, Words, merge_subwords
from tfaf.evaluation.pictures.gallery import Entry, alignment_page
from tfaf.evaluation.pictures.heatmaps import heatmap_figure, to_png

pytestmark = pytest.mark.integration

ODD = "</script><b>x</b> \"$a^{$\" 'it' &amp; $\\bad$ Việt ALIGNMENTS"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def test_subwords_are_merged_into_words():
    source = Words((), [], np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]))
    target = Words((), [], np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]))
    weights = np.array([[0.3, 0.3, 0.4, 0], [0, 0, 0.2, 0.8], [0.1, 0, 0.2, 0.7], [0, 0, 0, 1]])
    merged = merge_subwords(weights, source, target)
    np.testing.assert_allclose(merged, [[0.6, 0.4, 0], [0.05, 0.2, 0.75], [0, 0, 1]])


def test_the_pieces_of_unspaced_text_stay_apart(translators):
    tokenizer = translators["subwords"].tokenizers.target  # It spells these letters in bytes.
    words = Words.of_text(tokenizer, "猫在Paris。 กินน้ำ नमस्ते")
    assert words.labels == ["猫", "在", "Paris", "。", "กิ", "น", "น้", "ำ", "नमस्ते", "</s>"]
    assert words.membership.shape == (len(words.labels), len(words.ids))
    written = Words.of_ids(tokenizer, [*words.ids, *words.ids])
    assert written.labels == words.labels * 2
    assert written.membership.sum(axis=1).tolist() == words.membership.sum(axis=1).tolist() * 2


def test_a_font_installed_later_is_used_and_a_missing_one_is_named_once(monkeypatch, caplog):
    symbols = Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf")
    monkeypatch.setattr(heatmaps.font_manager, "findSystemFonts", lambda: [str(symbols)])
    monkeypatch.setattr(heatmaps, "_chosen", {})
    monkeypatch.setattr(heatmaps, "_in_no_font", set())
    assert heatmaps.families_for("Việt") == ["DejaVu Sans"]
    assert heatmaps.families_for("Việt \N{MATHEMATICAL SCRIPT CAPITAL A}") == [
        "DejaVu Sans",
        "STIXGeneral",
    ]
    assert not caplog.records
    heatmaps.families_for("猫")
    heatmaps.families_for("กิน")
    assert ["install the Noto fonts" in each.message for each in caplog.records] == [True]


@pytest.mark.parametrize("kind", ["words", "subwords"])
def test_plots_show_words_as_typed(translators, kind):
    alignment = OwnAttention(translators[kind].graph)(ODD, ODD)
    np.testing.assert_allclose(alignment.panels[0].weights.sum(axis=1), 1, rtol=1e-5)
    figure = heatmap_figure(alignment)
    assert to_png(figure).startswith(b"\x89PNG")  # As a formula, `$\bad$` would raise.
    for labels in (figure.axes[0].get_xticklabels(), figure.axes[0].get_yticklabels()):
        assert [label.get_text() for label in labels] == [*ODD.split(), "</s>"]
    assert figure.axes[-1].get_ylabel() == "attention weight"  # The colour bar.


def test_links_from_batches_are_those_of_each_pairs_picture(translators):
    translator, pairs = translators["subwords"], DEMO["dev"][:12]
    attend = OwnAttention(translator.graph)
    for pair, links in zip(pairs, translator.align(*zip(*pairs, strict=True)), strict=True):
        best = attend(*pair).panels[0].weights[:-1, :-1].argmax(axis=1)
        assert links == tuple((source, target) for target, source in enumerate(best))


def test_a_reused_folder_loses_only_its_own_old_pictures(tfaf, stored_translator, tmp_path, caplog):
    def align(lines, *flags):
        files = [f"--{side}={write_lines(tmp_path / side, lines)}" for side in ("source", "target")]
        tfaf("align", f"--model={STORED}/export", f"--output_dir={folder}", *files, *flags)
        return sorted(path.stem for path in folder.glob("*.png"))

    folder = tmp_path / "out"
    assert align(["", "a", "b", "c"], "--pictures=2") == ["0002", "0003"]
    shutil.copy(folder / "0002.png", folder / "2024.png")
    (folder / "0004.png").write_text("The user's")
    (folder / "0008.png").write_bytes(to_png(Figure()))
    assert align(["a", "cat " * 600]) == ["0001", "0004", "0008", "2024"]
    assert "aligned but not drawn; the first is on line 2" in caplog.text
    assert len((folder / "alignments.txt").read_text().split()) == 601


def test_gold_links_are_scored_with_the_error_rate_last(tfaf, stored_translator, tmp_path):
    # With one source word, every link is known: 0-0, 0-1, 0-2 and 0-3.
    lines = {"source": ["cat"], "target": ["le chat est là"], "gold": ["0-1 0p0"]}
    files = [f"--{name}={write_lines(tmp_path / name, lines[name])}" for name in lines]
    printed = tfaf("align", f"--model={STORED}/subwords", *files)
    assert [line.rsplit(maxsplit=1) for line in printed.splitlines()] == [
        ["precision", "50.00"],
        ["recall", "100.00"],
        ["alignment error rate", "40.00"],
    ]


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
def test_the_page_in_a_browser(tfaf, stored_translator, tmp_path):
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
        explained = page.locator("dt:visible").all_inner_texts()
        assert explained == ["Reference attention", "Pass A", "Pass B"]

        panel = first.locator(".panel").first

        def highlight():
            script = "words => words.map(word => getComputedStyle(word).backgroundColor)"
            return panel.locator(".source .word").evaluate_all(script)

        resting = highlight()
        page.get_by_label("Show heat maps").press("Tab")
        tabbed = highlight()
        panel.locator(".target .word").nth(3).hover()
        pointed = highlight()
        assert len({tuple(each) for each in (resting, tabbed, pointed)}) == 3
        page.locator("h1").hover()
        assert highlight() == resting

        for line in (".source", ".target"):
            assert odd.locator(line).first.inner_text().strip() == f"{ODD} </s>"
        assert page.locator("b").count() == 0
        assert (
            page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)")
            == [True] * 2
        )
        assert [event for event in events if not str(event).startswith("data:")] == [page.url]

        entries = [
            Entry(line, Alignment(["a"], [Panel("Pass A: KL", ["b"], np.ones((1, 1)), kl=kl)]), b"")
            for line, kl in enumerate(np.float32([2, 10, 0.5]), 1)
        ]
        page.goto("about:blank")
        page.set_content(alignment_page(entries))
        for order, lines in (("KL, highest first: Pass A", "213"), ("line number", "123")):
            page.locator("select").select_option(label=order)
            assert page.locator("h2").all_inner_texts() == [f"Line {line}" for line in lines]
        assert page.get_by_text("A panel has the source above").is_visible()
        assert page.locator("dt:visible").count() == 0  # With one panel, there are no passes.


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_the_page_fits_a_phone_and_a_tapped_word_stays_marked():
    weights = np.array([[0.8, 0.2], [0.4, 0.6]])
    panel = Panel("Pass B, own translation as history: KL 1.00", ["un", "chat"], weights, kl=1)
    picture = to_png(heatmap_figure(Alignment(["a", "cat"], [panel] * 3)))
    entry = Entry(1, Alignment(["a", "cat" * 30], [panel] * 3), picture)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        size = {"width": 320, "height": 568}
        page = browser.new_page(viewport=size, is_mobile=True, has_touch=True)
        page.set_content(alignment_page([entry]))
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.locator("img").evaluate("image => image.width / image.naturalWidth") > 0.74

        words = page.locator(".panel").first.locator(".word")
        colours = "words => words.map(word => word.style.backgroundColor)"
        for place, shades in (2, [0.8, 0.2, 0, 0]), (0, [0, 0, 0.8, 0.4]), (3, [0.4, 0.6, 0, 0]):
            words.nth(place).tap()
            assert page.locator(".active").all_inner_texts() == [words.nth(place).inner_text()]
            expected = [f"rgba(56, 160, 248, {shade})" if shade else "" for shade in shades]
            assert words.evaluate_all(colours) == expected
        page.locator("h2").tap()
        assert words.evaluate_all(colours) == [""] * 4


@pytest.mark.parametrize(("words", "fits"), [(5, True), (19, True), (40, False)])
def test_a_card_has_tensorboards_size_unless_its_words_would_be_too_small(words, fits):
    labels = [f"${number}^$" for number in range(words)]  # No formula could be set from these.
    figure = heatmaps.card_figure(labels, Panel("Attention", labels, np.eye(words)))
    picture = imread(io.BytesIO(to_png(figure)))
    assert (picture.shape[:2] == (213, 320)) == fits
    shown = figure.axes[0].get_yticklabels()
    assert [label.get_text() for label in shown] == labels
    assert min(label.get_fontsize() for label in shown) * figure.dpi / 72 >= 8
