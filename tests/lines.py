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


def assert_nothing_is_lost(line, translation):
    ElementTree.fromstring(f"<line>{translation}</line>")
    before, after = (collections.Counter(re.findall("<[^>]*>", e)) for e in (line, translation))
    assert before == after
    assert all(translation.count(each) >= line.count(each) for each in PLACEHOLDERS)
