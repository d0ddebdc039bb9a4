import pytest

from tfaf.text.spelling import Spelling
from tfaf.translation.clauses import forced_cut, middle_cut


@pytest.mark.parametrize(
    ("text", "options", "second"),
    [
        ("We came, we saw the old town, and we left again", {}, "and we left again"),
        ("We saw the town and we left again", {}, "and we left again"),
        ("We say &quot; hello there &quot; to them", {}, "there &quot; to them"),
        ("We saw the very old town today", {}, "old town today"),
        (
            "We fund research and development here",
            {"avoided": [range(9, 32)]},
            "research and development here",
        ),
        ("猫在市场，狗在家里", {}, "狗在家里"),
        ("Yes, we do", {}, None),
    ],
)
def test_a_sentence_is_cut_where_a_clause_starts(text, options, second):
    cut = middle_cut(text, Spelling(), **options)
    assert (cut and text[cut:]) == second


def test_a_forced_cut_falls_in_no_mark():
    assert forced_cut("a[1234]b", Spelling()) in (1, 7)
    assert forced_cut("a", Spelling()) is None
