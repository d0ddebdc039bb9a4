import pytest

from tests.translation.scripted import SUBWORDS
from tfaf.text.markup.masking import numbered
from tfaf.text.preparation import Preparation
from tfaf.text.readers.lines import clean

PREPARATION = Preparation(SUBWORDS, carries_unspellable=False)


def mask(line, preparation=PREPARATION):
    masked = preparation.mask(line)
    return numbered(masked, preparation.numbers(masked.placeholders))[0]


KEPT = [
    *[
        "%s",
        "%1$s",
        "%(name)s",
        "%.1f",
        "%-5ld",
        "%@",
        "%%",
        "%1",
        "{0}",
        "{}",
        "{name}",
        "{0:.1f}",
        "{{name}}",
        "${name}",
        "%{name}",
    ],
    *["$HOME", "https://example.com/a?b=1&c=(2)#d", "www.acme.io/~team/new_features", "TED.com"],
    *["a.b+c@acme.co.uk", "/usr/local/bin", "~/.bashrc", "../a", "C:\\Temp\\a.txt", "docs/read.md"],
    *["os.getcwd()", "--dry-run=yes", "🎉", "⚠️", "👩\u200d👩\u200d👧🇫🇷", "1️⃣", "<name>"],
    "{{ user | upper }}",
    "{n, plural, one {# file} other {{n} files}}",
    "{when, date, short}",
    "`ls -l`",
    *["@me", "#rain_1", ":name", "$1", "[7]"],
    '<x id="1"/>',
    '<img alt="a > b">',
    "<code>a <b>c</b>  d</code>",
    '<span translate="no">Acme Drive</span>',
]


@pytest.mark.parametrize("kept", KEPT)
def test_a_placeholder_becomes_one_mark(kept):
    masked = mask(f"Use {kept} now, or {kept} later.")
    assert masked.text == "Use [1] now, or [2] later."
    assert [each.text for each in masked.placeholders] == [kept, kept]


@pytest.mark.parametrize(
    "line",
    [
        "It is 50% sure, 100%of the time, for $1,299.99 or US$5.",
        "If x < 5 and y > 3, stop and/or go at 5 km/h on 1/2/2020 -- now.",
        "l&apos; homme &amp; la @-@ femme , học_sinh un@@ believ@@ able",
        "He said ``yes'' and `no' and `maybe', e.g.this one. © Acme™ #1 {see the note}",
        "He said <<Close the door>> and paid $20 or $2 million.",
        " 猫在\u00a0 市场。 e\u0301 ",
    ],
)
def test_ordinary_text_is_only_cleaned(line):
    masked = mask(line)
    assert (masked.text, masked.placeholders, masked.tags) == (clean(line), [], [])


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("See https://a.org/b. Or (www.a.org).", "See [1]. Or ([2])."),
        ("见https://a.org/b。", "见[1]。"),
        ("Step 1 of %d, see [2].", "Step 1 of [1], see [2]."),
        ("<b>Tom &amp; Jerry&nbsp;</b>&lt;3", "Tom & Jerry <3"),
        ("un<b>believ</b>able", "unbelievable"),
        ("One<br>two<br/>Three\n four<p>five</p>", "One two\nThree\nfour\nfive"),
        ("🚀 Done! 🎉 Yes <!-- no --><i></i><script>a < b</script>", "Done! Yes"),
        ('<bx id="1"/>A<x id="2"/>B <b><i>c</b></i>', "A B c"),
    ],
)
def test_what_the_model_reads(line, text):
    assert mask(line).text == text


def test_without_protection_only_line_breaks_are_kept_apart():
    assert (
        mask("<b>%s</b> \r\n a", Preparation(SUBWORDS, False, False, False)).text == "<b>%s</b>\na"
    )


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("A cat.", "Un chat.", ("A cat.", "Un chat.")),
        ("{a} <b>has</b> {b}", "{b} <b>est</b> à {a}", ("[1] has [2]", "[2] est à [1]")),
        ("%s in %d", "%2$d a %d", ("[1] in [2]", "[1] a [2]")),
        ("A<br/>B", "C à www.a.fr", ("A B", "C à www.a.fr")),
        ("FIND %s. THE CAT", "TROUVE %s. LE CHAT", ("Find [1]. The cat", "Trouve [1]. Le chat")),
        ("A cat.[6] [2]", "[2] Un chat[6].", ("A cat.[1] [2]", "[2] Un chat[1].")),
        ("Ask @me", "Demande à @me", ("Ask [1]", "Demande à [1]")),
        ("他在NASA工作", "AT NASA", ("他在NASA工作", "AT NASA")),
        ("EU GDP", "PIB UE", ("EU GDP", "PIB UE")),
    ],
)
def test_a_training_pair_has_the_same_marks_on_both_sides(source, target, expected):
    assert PREPARATION.pair(source, target) == expected
