import pysubs2
import pytest

SUBTITLES = """\
7
00:00:01,000 --> 00:00:03,500 X1:40
<i>I never thought that we would</i>
<i>find the house so quickly.</i>

8
00:00:04,000 --> 00:00:06,000
{\\an8}<i>- Where is it?</i>
- Under <b>the</b> mat.

9
00:00:07,000 --> 00:00:08,000
Room
101
"""


def test_srt_joins_wrapped_lines_and_keeps_speakers_apart(translated, translator):
    result = translated("a.srt", SUBTITLES)
    assert translator.lines == [
        "I never thought that we would find the house so quickly.",
        "Where is it?",
        'Under <g id="1">the</g> mat.',
        "Room 101",
    ]
    cues = pysubs2.SSAFile.from_string(result, keep_html_tags=True)
    assert [cue.text for cue in cues] == [
        r"<i>I NEVER THOUGHT THAT WE WOULD\NFIND THE HOUSE SO QUICKLY.</i>",
        r"{\an8}<i>- WHERE IS IT?</i>\N- UNDER <b>THE</b> MAT.",
        "ROOM 101",
    ]
    assert result.startswith("7\n00:00:01,000 --> 00:00:03,500 X1:40\n")
    windows = "\ufeff" + SUBTITLES.replace("\n", "\r\n")
    assert translated("b.srt", windows) == "\ufeff" + result.replace("\n", "\r\n")


def cues(*texts, seconds=2):
    times = (f"00:00:{seconds * n:02},000 --> 00:00:{seconds * n + 1:02},000" for n in range(30))
    return "".join(f"{n}\n{next(times)}\n{text}\n\n" for n, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    ("answer", "shares"),
    [
        (
            "Je ne pensais pas que mon frère partirait.",
            ["Je ne pensais pas que", "mon frère partirait."],
        ),
        ("兄が去るとは思わなかった。", ["兄が去るとは思", "わなかった。"]),
        ("Jamais !", ["Jamais !", "Jamais !"]),
    ],
)
def test_a_sentence_is_shared_between_its_cues(answer, shares, translated, translator):
    translator.answers = {"I never thought that 77 would go away.": answer}
    result = translated("a.srt", cues("<i>I never thought that</i>", "77 would go away.", "Why?"))
    assert result == cues(f"<i>{shares[0]}</i>", shares[1], "WHY?")
    assert translator.reviews[0].where == "cues 1 to 2"


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (cues("I saw Mr.", "Smith there."), ["I saw Mr. Smith there."]),
        (cues("Chapter One", "It was late."), ["Chapter One", "It was late."]),
        (cues("If you", "- What?"), ["If you", "What?"]),
        (cues("so we", "went on", seconds=9), ["so we", "went on"]),
        (cues("♪ we sing ♪", "♪ all day ♪"), ["we sing", "all day"]),
        (cues(*"abcdefg"), ["a b c d e", "f g"]),
        (cues("[DOOR SLAMS]\nJOHN: Who is it?"), ["[DOOR SLAMS]", "Who is it?"]),
    ],
    ids=range(7),
)
def test_cues_are_joined_only_within_a_sentence(content, lines, translated, translator):
    assert translated("a.srt", content) == content.upper()
    assert translator.lines == lines


def test_times_numbers_and_paths_in_speech_are_no_markup(translated):
    content = cues(
        "It was 2:01:09.00, not 2:03:15.00.", "42", "", "3\n2\n1", r"Open C:\New folder\now."
    )
    for own in (content, content.replace(",000", "")):
        assert translated("a.srt", own) == own.upper().replace(r"NEW FOLDER\NOW", r"New folder\now")


CAPTIONS = """\
WEBVTT - a talk
Language: en

STYLE
::cue { color: red }

NOTE keep this

intro
00:01.000 --> 00:03.500 align:start
<v Ann Lee>Salt &amp; <c.loud>pepper</c> are

00:04.000 --> 00:06.250
on the <00:05.000>table.
"""


def test_webvtt_changes_only_in_its_speech(translated, translator):
    expected = CAPTIONS.replace(": en", ": fr")
    for words in ("Salt", "pepper", " are", "on the", "table"):
        expected = expected.replace(words, words.upper())
    assert translated("a.vtt", CAPTIONS, target_language="fr") == expected
    assert translator.lines == ['Salt &amp; <g id="1">pepper</g> are on the <bx id="2"/>table.']


def test_only_an_empty_line_ends_a_webvtt_cue(translated):
    cue = "WEBVTT\n\n00:01.000 --> 00:02.000\n{}\n\nNOTE Not this.\n"
    assert translated("a.vtt", cue.format(" \nOne.\n \nTwo.")) == cue.format("ONE.\nTWO.")
