import re

import pytest

# The prose stands between « and ».
PAGE = """\
---
title: Setting up
---
# «Setting up» {#setup} #

«Open the» **«main menu»** «and run» `make  all`«, or see» <https://a.org/b>.[^1]

> [!NOTE]
> «Quoted»\\
> «Twice»

- [x] «First item»
  1. «A nested» ![«red cat»](a.png "Cat") «with» <kbd>Ctrl</kbd> «and» $x_a$

```python
print("ready")
```

    indented code

| «Name» | «Name» |
|---|---|
| `a \\| b` «or so» | 3 |

<p align="center">«In HTML» <img alt="«a dog»"></p>

:::tip
«Hello» {{ user.name }}«, read» [«the help»](help/start "Help") «and» [«this»][ref].
:::

[ref]: http://a.org "Title"
[^1]: «A note.»
"""


def test_only_the_prose_changes(translated):
    expected = re.sub("«(.*?)»", lambda prose: prose[1].upper(), PAGE)
    assert translated("a.md", re.sub("[«»]", "", PAGE)) == expected


def test_a_wrapped_paragraph_is_one_line_and_is_reported_by_its_first(translated, translator):
    assert translated("a.md", "# A\n\n> - Room 77 is\n>   *very* big.\n") == (
        "# A\n\n> - ROOM 77 IS *VERY* BIG.\n"
    )
    assert translator.lines[1] == 'Room 77 is <g id="1">very</g> big.'
    assert translator.reviews[0].where == "line 3"


def test_html_that_is_left_open_does_not_take_in_the_markdown_after_it(translated):
    page = "<p>{}\n\n{} **{}**\n\n<div>More <code>a\n\n{}\n\n<i>\nb</code>\n\n{}".format
    assert translated("a.md", page(*"vwxyz")) == page(*"VWXYZ")


def test_a_link_that_its_text_names_keeps_its_target(translated):
    assert translated("a.md", "See [help].\n\n[help]: a") == "SEE [HELP][help].\n\n[help]: a"


@pytest.mark.parametrize(
    ("source", "line", "answer", "expected"),
    [
        ("Go", "Go", "1. Allez", r"1\. Allez"),
        ("Go", "Go", "- Allez", r"\- Allez"),
        ("Go", "Go", "a *b* &lt;c&gt;", r"a \*b\* \<c\>"),
        ("Go", "Go", "2 * 3 &amp; a_b", "2 * 3 & a_b"),
        ("|Go|\n|-|", "Go", "a|b", "|a\\|b|\n|-|"),
        ("a _b_", 'a <g id="1">b</g>', '前<g id="1">後</g>だ', "前*後*だ"),
        ("a **b**", 'a <g id="1">b</g>', '<g id="1">l’</g>eau', "<strong>l’</strong>eau"),
    ],
)
def test_a_translation_never_turns_into_other_markup(
    source, line, answer, expected, translated, translator
):
    translator.answers = {line: answer}
    assert translated("a.md", source) == expected


def test_a_link_to_a_heading_follows_its_translation(translated, translator):
    translator.answers |= {"Set up": "Mise en place", "Notes": "Détails"}
    links = "[1](#{2}) [2](#{3}-1) `[3](#set-up)` [4][r]\n\n[r]: #{3}\n"
    page = ("# {0}\n\n## {1}\n\n## {1}\n\n" + links).format
    expected = page("Mise en place", "Détails", "mise-en-place", "détails")
    assert translated("a.md", page("Set up", "Notes", "set-up", "notes")) == expected
