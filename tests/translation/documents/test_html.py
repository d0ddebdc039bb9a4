import pytest

from tfaf import UserError
from tfaf.translation.documents.html import translate_fragment

PAGE = """\
<!DOCTYPE html>
<HTML lang=en><head><meta charset="iso-8859-1"><title>Our shop</title>
<meta name=description content='All for sale'><script>if (a<b) say("hello")</script></head>
<nav><a href="{{ home }}">Home</a> | <a href="/é è">About</a></nav><!-- note -->
<p class='lead'>Read the <a href=/terms title="Small print">terms</a> &amp;
   run <code>make  all</code>.<br>Ask <span translate="no">Acme</span> <img alt="a cat">
<p translate=no>Kept <b translate=yes>but this</b><p>Last <i>words
<pre>  as it is</pre><div class="notranslate"><p>Kept</div><svg viewBox="0 0 1 1"><path/></svg>
"""


def test_html_changes_only_in_its_text(translated, translator):
    expected = PAGE.replace("iso-8859-1", "utf-8").replace("lang=en", 'lang="fr"')
    expected = expected.replace("'All for sale'", "'ALL FOR SALE'").replace("\n   run", " RUN")
    for text in ("Our shop", "Home", "About", "Read the", "Small print", ">terms", "Ask", "a cat"):
        expected = expected.replace(text, text.upper())
    for text in ("but this", "Last", "words"):
        expected = expected.replace(text, text.upper())
    assert translated("a.HTML", PAGE, target_language="fr") == expected
    assert translator.lines[4:8] == [
        "Home",
        "About",
        'Read the <g id="1">terms</g> &amp; run <x id="2"/>.',
        'Ask <x id="1"/> <x id="2"/>',
    ]


def test_a_page_in_ascii_that_names_no_charset_stays_in_ascii(translated):
    assert translated("a.html", "<html>caf&eacute;") == "<html>CAF&#201;"
    for start in ("<html><meta charset='UTF-8'>", "<p>"):
        assert translated("a.html", f"{start}caf&eacute;") == f"{start}CAFÉ"


def test_html_tags_follow_the_words_that_the_translator_moves():
    def swap(lines, escaped):
        assert (lines, escaped) == (['a <g id="1">red</g> <g id="2">car</g>'], True)
        return ['une <g id="2">auto</g> <g id="1">rouge</g>']

    result = translate_fragment("<p> a <b>red</b> <I x>car</I>\n</p>", swap)
    assert result == "<p> une <I x>auto</I> <b>rouge</b>\n</p>"
    with pytest.raises(UserError, match="lost the document's tags"):
        translate_fragment("a <b>red</b> car", lambda lines, _: ["une auto</g>"])


@pytest.mark.parametrize(
    ("page", "lines"),
    [
        ("Press the <button>red</button> one.", ['Press the <g id="1">red</g> one.']),
        ("Click <svg><title>a</title></svg> now.", ['Click <x id="1"/> now.']),
        ("Read the <x-link>terms</x-link> now.", ['Read the <g id="1">terms</g> now.']),
        (
            "<i>Ask </i><b>Ann</b><u> now.</u>",
            ['<g id="1">Ask </g><g id="2">Ann</g><g id="3"> now.</g>'],
        ),
        ("<button>Yes</button> <button>no</button>", ["Yes", "no"]),
        ("It goes<br>on.<br>It ends.", ['It goes<br id="1"/>on.', "It ends."]),
        ('<textarea placeholder="Write">x</textarea><optgroup label="Warm">', ["Write", "Warm"]),
        ("inter&shy;national agree<wbr>ment", ["international agreement"]),
        ('<html lang="en">Say <i lang="de">danke</i> now.', ['Say <x id="1"/> now.']),
        ("<![if x]>One<![odd[ ]><p>Two &#" + "9" * 5000, ["One", "Two"]),
        ("<ul>" + "<li><a name=x>Red<font>" * 300, ["Red"]),
        ("<div><b>" * 2000 + "Deep", ["Deep"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_translator_is_given_whole_sentences(page, lines, translated, translator):
    translated("a.html", page)
    assert translator.lines == lines


@pytest.mark.parametrize(
    "template",
    [
        "<p>{% if n > 1 %}[many cars.]{% else %}[one car.]{% endif %}",
        '<p>{{ a && b }} [is] {{ name | default("a <b>guest") }}.',
        "<p><?php echo $a->b; ?> [the house] <%= user.name %> [is red].<?php if ($a<b) {",
        '<a {% if a > b %}class="x"{% endif %} title="[hello] {{ f("a") }}">[home]</a>',
    ],
)
def test_template_code_stays_byte_for_byte(template, translated):
    """The text to translate stands in square brackets."""
    pieces = template.replace("]", "[").split("[")
    expected = "".join(piece.upper() if n % 2 else piece for n, piece in enumerate(pieces))
    assert translated("a.html", "".join(pieces)) == expected


def test_no_break_spaces_stay_and_so_do_breaks_in_a_word_that_stays(translated, translator):
    translator.answers = {
        "It weighs 20 kg now.": "Il pèse 20 kg à l'heure qu'il est.",
        "The international agreement": "L'accord international",
    }
    page = "<p>It weighs 20&nbsp;kg now.<p>Home&nbsp;&nbsp;Help"
    page += "<p>The inter<wbr>national agree&shy;ment"
    assert translated("a.html", page) == (
        "<p>Il pèse 20&nbsp;kg à l'heure qu'il est.<p>HOME&nbsp;&nbsp;HELP"
        "<p>L'accord inter<wbr>national"
    )


def test_the_declaration_the_language_and_the_direction_follow(translated):
    page = '<?xml version="1.0" encoding="{}"?><html xml:lang="{}" dir="{}"><p lang="{}">{}'.format
    source = page("ISO-8859-1", "en", "ltr", "en-GB", "café").encode("latin-1")
    assert translated("a.xhtml", source, target_language="ar") == page(
        "UTF-8", "ar", "rtl", "ar", "CAFÉ"
    )
    assert translated("a.html", "<html>a", target_language="he") == '<html dir="rtl">A'
    assert translated("a.html", "<html dir=rtl>a", target_language="fr") == '<html dir="ltr">A'


@pytest.mark.parametrize("piece", ["and more<br>", "It is <b>bold</b>. ", "word "])
def test_a_long_paragraph_reaches_the_translator_in_lines_of_bounded_length(
    piece, translated, translator
):
    result = translated("a.html", f"<p><i>{piece * 1500}</i>")
    assert result == f"<p><i>{translator.capitals(piece) * 1500}</i>"
    assert max(map(len, translator.lines)) < 4100


def test_an_odd_segment_is_kept_and_reported_by_its_line(translated, translator):
    translator.answers = {'a <g id="1">red</g> car': "une auto"}
    page = f"<p>fine\n<p>a <b>red</b> car\n<p>{'z' * 60_000}"
    assert translated("a.html", page) == page.replace("fine", "FINE")
    found = [(each.where, each.warnings[0].kind) for each in translator.reviews]
    assert found == [("line 2", "not_translated"), ("line 3", "not_translated")]
