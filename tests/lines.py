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
    ("See 2 notes.", "Voir [2] 2 notes.", "Voir 2 notes.", True),
    ("See 1 note in {a}.", "Voir 1 note dans [1].", "Voir 1 note dans {a}.", False),
    ("See note [3] in {a}.", "Voir dans [2] la note [1].", "Voir dans {a} la note [3].", False),
    ("See note 31.", "Voir [3] 31.", "Voir 31.", True),
]
# A line, what the model writes for each of its sentences, and the translation.
REPAIRS = [
    ("b) Apples", ["b) Pommes"], "b) Pommes"),
    ("I. Background", ["Rappel"], "I. Rappel"),
    ("(ii) Take the cover off the box now.", ["2) Ouvrez-la."], "(ii) Ouvrez-la."),
    ("hello", ["b) Bonjour"], "Bonjour"),
    ("It has $20 million.", ["Il a 20 millions de dollars."], "Il a 20 millions de dollars."),
    ("It has £20 million.", ["Il a 20 millions de livres."], "Il a 20 millions de livres."),
    ("It has £20 million.", ["Il a 20 millions de dollars."], "Il a 20 millions de £."),
    ("Pay $45 or £120.", ["Payez 45 $ ou 120 $."], "Payez 45 $ ou 120 £."),
    ("Pay $45 or £120.", ["Payez 120 £ ou 45 $."], "Payez 120 £ ou 45 $."),
    ("Pay 20 dollars or £15.", ["Payez 20 dollars ou 15 $."], "Payez 20 dollars ou 15 £."),
    ("Pay $45 for books.", ["Payez 45 $ pour des livres."], "Payez 45 $ pour des livres."),
    ("It has ¥30 million.", ["Il a [1] millions de dollars."], "Il a ¥30 millions de ¥."),
    ('"I sit. Go," he said.', ["« Je reste. »", "« Va », dit-il."], '"Je reste. Va", dit-il.'),
    ('He said: "Go. Now."', ["Il dit : « Va.", "Vite."], 'Il dit : "Va. Vite."'),
    ('"Go," he said. Fine.', ["« Va », dit-il.", "Bien."], "« Va », dit-il. Bien."),
    ('Now," he said.', ["Vite », dit-il."], "Vite », dit-il."),
]
# A source, its translation, and whether a number has changed.
NUMBERS = [
    ("Pay 1,299.50 at 09:30.", "Payez 1 299,50 à 9 h 30.", False),
    ("At 5 pm or 9:30 a.m.", "A 17 heures ou 9 h 30.", False),
    ("From 2 to 4 pm.", "De 14 à 16 heures.", False),
    ("At 12:00 am.", "A 0 h.", False),
    ("A 17 heures.", "At 5 pm.", False),
    ("It has 1395 books.", "१३९५ पुस्तके", False),
    ("At 5 pm.", "A 18 heures.", True),
    ("From 2 to 4.", "De 14 à 16.", True),
    ("It is 1.5 m.", "Il fait 15 m.", True),
    ("See 2 of [1].", "Voir [1] [2].", True),
]


def assert_nothing_is_lost(line, translation):
    ElementTree.fromstring(f"<line>{translation}</line>")
    before, after = (collections.Counter(re.findall("<[^>]*>", e)) for e in (line, translation))
    assert before == after
    assert all(translation.count(each) >= line.count(each) for each in PLACEHOLDERS)
