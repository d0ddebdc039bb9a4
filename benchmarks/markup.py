"""Measures tags and terms: python -m benchmarks.markup MODEL tags|terms SOURCE TARGET [GLOSSARY].

`tags` reads XLIFF's inline tags on both sides, and `terms` takes a glossary.
"""

import html
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import sacrebleu

from tfaf import Translator
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.text.readers.lines import clean, read_parallel
from tfaf.text.readers.tables import open_table

_TAG = re.compile("<[^<>]*>")


def measure_tags(translator: Translator, sources: list[str], references: list[str]) -> None:
    tagged = translator.translate(sources, escaped=True)
    plain = translator.translate(list(map(_text, sources)), protect=False)
    whole = sum(map(_is_whole, sources, tagged))
    print(f"well-formed, with every tag once: {whole} of {len(sources)} lines")
    texts = list(map(_text, references))
    with_tags, without = _bleu(list(map(_text, tagged)), texts), _bleu(plain, texts)
    print(f"BLEU: {with_tags:.2f} with tags in the source, {without:.2f} without")
    middle = len(sources) // 2
    for name, rows in ("first half", slice(middle)), ("second half", slice(middle, None)):
        pairs = zip(tagged[rows], references[rows], strict=True)
        exact = [found for pair in pairs for found in _exact_spans(*pair)]
        print(f"exact spans in the {name}: {sum(exact)} of {len(exact)}")


def measure_terms(
    translator: Translator, sources: list[str], references: list[str], glossary: Path
) -> None:
    due = [
        (row, target)
        for source, target in open_table(glossary, None, "utf-8").pairs
        for row, (line, reference) in enumerate(zip(sources, references, strict=True))
        if _has_words(line, source) and _folded(target) in _folded(reference)
    ]
    for name, given in ("without", None), ("with", glossary):
        found = translator.translate(sources, glossary=given)
        used = sum(_folded(target) in _folded(found[row]) for row, target in due)
        print(
            f"{name} the glossary: {used} of {len(due)} terms, BLEU {_bleu(found, references):.2f}"
        )


def _exact_spans(translation: str, reference: str) -> list[bool]:
    """For each of the reference's pairs of tags whose words are in the translation."""
    found, expected = (
        {pair.get("id"): _folded("".join(pair.itertext())) for pair in _parsed(line).iter("g")}
        for line in (translation, reference)
    )
    return [
        found.get(name) == words
        for name, words in expected.items()
        if words and _has_words(_text(translation), words)
    ]


def _is_whole(source: str, translation: str) -> bool:
    try:
        _parsed(translation)
    except ElementTree.ParseError:
        return False
    return sorted(_TAG.findall(source)) == sorted(_TAG.findall(translation))


def _parsed(line: str) -> ElementTree.Element:
    return ElementTree.fromstring(f"<line>{line}</line>")


def _text(line: str) -> str:
    return clean(html.unescape(_TAG.sub("", line)))


def _folded(text: str) -> str:
    return clean(text).casefold().replace("’", "'")


def _has_words(text: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(_folded(words))}(?!\w)", _folded(text)))


def _bleu(translations: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(translations, [references]).score


def main(model: str, measure: str, source: str, target: str, glossary: str = "") -> None:
    set_runtime_defaults()
    sources, references = map(list, zip(*read_parallel([Path(source), Path(target)]), strict=True))
    if measure == "tags":
        measure_tags(Translator.load(model), sources, references)
    else:
        measure_terms(Translator.load(model), sources, references, Path(glossary))


if __name__ == "__main__":
    main(*sys.argv[1:])
