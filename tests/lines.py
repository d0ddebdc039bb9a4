"""Lines full of tags and placeholders, for property tests."""

import collections
import re
from xml.etree import ElementTree

from hypothesis import strategies as st

PLACEHOLDERS = ["%s", "%.1f", "{name}", "{{a}}", "https://a.org/?x=1&amp;y", "a@b.org", "🎉"]
LONE_TAGS = ["<br/>", '<x id="1"/>', "<bx/>", "<!--c-->", "<code>a<i>b</i></code>", "\n"]
TEXT = ["The", "cat", "1", "[2]", "猫。", "KEY", ".", '"', "Go.", "&amp;", "&lt;b&gt;", "l'"]
LINES = st.recursive(
    st.sampled_from([f" {each} " for each in PLACEHOLDERS + TEXT] + LONE_TAGS + TEXT),
    lambda inner: st.builds(
        lambda name, parts: f"<{name}>{''.join(parts)}</{name}>" if name else "".join(parts),
        st.sampled_from(["", "b", "i", "p"]),
        st.lists(inner, max_size=5),
    ),
    max_leaves=25,
)
# A line, what the model writes, the translation, and whether someone should read it.
STRAY_MARKS = [
    ("He saws.", "Il scie [1] bien.", "Il scie bien.", True),
    ("He saws.", "Il scie [3] [1002].", "Il scie.", True),
    ("He saws.", "[1002] Il scie.", "Il scie.", True),
    ("He saws {a}.", "Il [2] scie [1].", "Il scie {a}.", True),
    ("Then {a} saws.", "Puis [3] scie.", "Puis {a} scie.", True),
    ("{a} has {b}.", "[1002] est à [1].", "{b} est à {a}.", True),
    ("{a} has {b}.", "Et [7] a [8] ici [9].", "Et {a} a {b} ici.", True),
    ("See note 3.", "Voir [3].", "Voir [3].", False),
    ("See note 3 in {a}.", "Voir [3] dans [1].", "Voir [3] dans {a}.", False),
    ("See note 31.", "Voir [3] 31.", "Voir 31.", True),
]


def assert_nothing_is_lost(line, translation):
    ElementTree.fromstring(f"<line>{translation}</line>")
    before, after = (collections.Counter(re.findall("<[^>]*>", e)) for e in (line, translation))
    assert before == after
    assert all(translation.count(each) >= line.count(each) for each in PLACEHOLDERS)
