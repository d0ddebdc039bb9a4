import re
import shutil
import subprocess
import types

import polib
import pytest

CATALOGUE = r"""msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;\n"

#: main.c:42
#, c-format
msgctxt "error"
msgid "Cannot open %s:\n\t\"why\" \n"
msgstr ""

msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

msgid "Done"
msgstr "Fini"

msgid "\033[1mBold"
msgstr ""

#~ msgid "Old"
#~ msgstr ""
"""


def test_po_gets_fuzzy_entries_and_every_plural(translated):
    result = translated("a.po", CATALOGUE, target_language="pt-BR")
    catalogue = polib.pofile(result)
    error, plural, done, escape, old = catalogue
    assert (error.msgstr, error.flags) == ('CANNOT OPEN %s:\n\t"WHY" \n', ["fuzzy", "c-format"])
    assert (error.msgctxt, error.occurrences) == ("error", [("main.c", "42")])
    assert plural.fuzzy and plural.msgstr_plural == {0: "%d FILES", 1: "ONE FILE", 2: "%d FILES"}
    assert (done.msgstr, done.fuzzy, escape.fuzzy, old.msgstr) == ("Fini", False, True, "")
    assert 'msgid "\\033[1mBold"\nmsgstr "\\033[1mBOLD"' in result
    assert (catalogue.encoding, catalogue.metadata["Language"]) == ("UTF-8", "pt_BR")


def catalogue(*entries, header=r"Language: fr\n"):
    return f'msgid ""\nmsgstr "{header}"\n\n' + "\n\n".join(entries) + "\n"


def entry(source, flag=None):
    return (f"#, {flag}-format\n" if flag else "") + f'msgid "{source}"\nmsgstr ""'


X, Y = '<x id="1"/>', '<x id="2"/>'
# The flag, the source, what the translator is given, its answer, and what must be written.
FORMATS = [
    ("c", "%s is half full", "%s is half full", "%s est à 50 % sur", "%s est à 50 %% sur"),
    ("c", "%s is 100%% full", "%s is 100% full", "%s à 100%", "%s à 100%%"),
    ("c", "Use %%s now", f"Use {X} now", f"{X} ici", "%%s ici"),
    ("c", "%'d of %s: %m", f"{X} of %s: {Y}", f"{Y} : %s de {X}", "%m : %'d de %s"),
    ("c", "Wrote %<PRIu64> bytes", f"Wrote {X} bytes", f"{X} octets", "%<PRIu64> octets"),
    ("python", "%(a b)s saved half", f"{X} saved half", f"{X} a 50%", "%(a b)s a 50%%"),
    ("java", "The user {0}", "The user {0}", "L'utilisateur {0}", "L''utilisateur {0}"),
    ("java", "Don''t use ''{0}''", "Don't use '{0}'", "Pas '{0}'", "Pas ''{0}''"),
    ("java-printf", "Got %,d files%n", f"Got {X} files", f"{X} fichiers", "%,d fichiers%n"),
    ("python-brace", "On {a:%d %B} {{", f"On {X} {Y}", f"Le {X} {Y} }}", "Le {a:%d %B} {{ }}"),
    ("ruby", "Hello %<name>s", f"Hello {X}", f"Salut {X}", "Salut %<name>s"),
    ("qt", "It has %L1 bytes", f"It has {X} bytes", f"{X} octets", "%L1 octets"),
    (None, "On %B at %H:%M", f"On {X} at {Y}", f"En {X} à {Y}", "En %B à %H:%M"),
    (None, r"  -q, --quiet   be calm\n", "be calm", "chut", r"  -q, --quiet   chut\n"),
]


@pytest.fixture
def formats(translated, translator, monkeypatch):
    """Takes the translator to know only the commonest placeholders, so that the lines are fixed."""
    common = re.compile(r"%s|\{0\}")
    monkeypatch.setattr(
        "tfaf.translation.documents.strings.find_spans",
        lambda text: [
            types.SimpleNamespace(start=m.start(), end=m.end()) for m in common.finditer(text)
        ],
    )
    translator.answers = {line: answer for _, _, line, answer, _ in FORMATS}
    return translated("a.po", catalogue(*(entry(source, flag) for flag, source, *_ in FORMATS)))


def test_a_format_flag_says_what_is_a_placeholder_and_what_to_escape(formats, translator):
    assert translator.lines == [line for _, _, line, _, _ in FORMATS]
    assert [polib.escape(each.msgstr) for each in polib.pofile(formats)] == [f[-1] for f in FORMATS]


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_msgfmt_accepts_the_formats(formats):
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", "-", "-"]
    result = subprocess.run(command, input=formats.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr


def test_an_entry_whose_placeholders_would_be_wrong_stays_empty(translated, translator):
    translator.answers = {"Pay ten dollars": "Payez 10 $"}
    result = polib.pofile(
        translated("a.po", catalogue(entry("Pay ten dollars", "sh"), entry("Read $file", "sh")))
    )
    assert [(each.msgstr, each.fuzzy) for each in result] == [("", False), ("READ $file", True)]
    assert result[0].tcomment.startswith("tfaf: not_translated")


@pytest.mark.parametrize(
    ("language", "rule", "forms"),
    [
        ("fr", "nplurals=2; plural=(n > 1);", ["ONE FILE", "%d FILES"]),
        ("de-AT", "nplurals=2; plural=(n != 1);", ["ONE FILE", "%d FILES"]),
        ("ja", "nplurals=1; plural=0;", ["%d FILES"]),
        ("ru", "nplurals=3;", ["%d FILES"] * 3),  # Its first form is for 21 too.
    ],
)
@pytest.mark.parametrize(
    "header",
    [
        r"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n",
        r"Language: en\nPlural-Forms: nplurals=2; plural=(n != 1);\n",
    ],
)
def test_a_template_gets_the_plural_forms_of_its_language(
    header, language, rule, forms, translated
):
    plural = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""'
    result = polib.pofile(
        translated("a.pot", catalogue(plural, header=header), target_language=language)
    )
    assert result.metadata["Plural-Forms"].startswith(rule)
    assert result.metadata["Language"] == language.replace("-", "_")
    assert list(result[0].msgstr_plural.values()) == forms


def test_entries_that_are_not_filled_stay_byte_for_byte(translated):
    kept = [
        f'#: b.c:2 a.c:1\nmsgid   "Do"\n  "ne"\nmsgstr "{"Fini " * 30}"',
        entry("translator-credits"),
        'msgctxt "debug"\n' + entry("Skipped"),
        '#, fuzzy\n#~| msgid "Old lamp"\n#~ msgid "Old lamps"\n#~ msgstr "Vieille lampe"',
    ]
    header = r"Content-Type: text/plain; charset=UTF-8\n"
    source = catalogue(
        *kept[:2], '# Mine\n#. Why\n#| msgid "76"\n' + entry("Room 77"), *kept[2:], header=header
    )
    filled = (
        '# Mine\n# tfaf: changed_number: the translation lacks "77"\n#. Why\n#, fuzzy\n'
        '#| msgid "76"\nmsgid "Room 77"\nmsgstr "ROOM 77"'
    )
    result = translated("a.po", source, skip_keys=re.compile("debug"))
    assert result == catalogue(*kept[:2], filled, *kept[2:], header=header)


def test_a_catalogue_is_read_in_its_own_charset_and_reported_by_line(translated, translator):
    header = r'"' + "\n" + r'"Content-Type: text/plain; charset=ISO-8859-1\n'
    result = translated(
        "a.po", catalogue("#: a.c\n" + entry("Café 77"), header=header).encode("latin-1")
    )
    assert "charset=UTF-8" in result
    assert translator.reviews[0][:3] == ("line 6", "Café 77", "CAFÉ 77")
