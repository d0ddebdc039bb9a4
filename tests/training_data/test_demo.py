import collections

from tests.helpers import DEMO
from tfaf.data.demo import _Grammar, demo_corpus


def test_the_corpus_is_seeded_and_its_splits_are_disjoint():
    assert demo_corpus() == DEMO
    assert DEMO["dev"][0] == ("The dog finds me in summer.", "Le chien me trouve en été.")
    sources = [source for split in DEMO.values() for source, _ in split]
    assert len(set(sources)) == len(sources)


def test_a_sentence_can_have_several_translations():
    grammar, translations = _Grammar(0), collections.defaultdict(set)
    for source, target in (grammar.sentence() for _ in range(20_000)):
        translations[source].add(target)
    assert max(map(len, translations.values())) > 1
