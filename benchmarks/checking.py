"""Measures the check of translations, and what splitting and repairing gain.

python -m benchmarks.checking MODEL planted|repairing|paragraphs|time SOURCE REFERENCE
"""

import argparse
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import sacrebleu

from tfaf.cli.runtime import set_runtime_defaults
from tfaf.config.search_options import PLAIN
from tfaf.text.readers.lines import chunks, read_sentences
from tfaf.translation.check import check
from tfaf.translation.engines.engine import Candidate, Pair, Sentence
from tfaf.translation.engines.lines import encode_lines, for_each_pair
from tfaf.translation.translator import Translator

Translate = Callable[[list[str]], list[str]]

_FLAGS = {"left_out", "invented", "repeating", "cut_off"}
_GOOD_CHRF = 50  # A translation with this sentence chrF counts as good.
_CLAUSE_WORDS = 4
_PARAGRAPH = 4
_TURNS = 3


def measure_planted(translator: Translator, sources: list[str], references: list[str]) -> None:
    """Cuts a clause from each good translation, adds one to it, and counts what the check finds."""
    own = translator.translate(sources, protect=False, **PLAIN)
    rows = zip(sources, own, references, strict=True)
    good = [(s, t) for s, t, r in rows if sacrebleu.sentence_chrf(t, [r]).score >= _GOOD_CHRF]
    generator = random.Random(0)
    sets = {
        "untouched": good,
        "with a clause cut": list(_with_a_clause_cut(good, generator)),
        "with a clause added": list(_with_a_clause_added(good, generator)),
        "all translations, good or not": list(zip(sources, own, strict=True)),
    }
    for name, pairs in sets.items():
        flagged = _count_flagged(translator, pairs)
        print(f"{name}: {flagged} of {len(pairs)} flagged ({flagged / len(pairs):.1%})")


def measure_repairing(translator: Translator, sources: list[str], references: list[str]) -> None:
    searches = {"plain": PLAIN, "--norepair": {"repair": False}, "default": {}}
    found = {
        name: [each.hypotheses[0] for each in translator.search_in_detail(sources, **options)]
        for name, options in searches.items()
    }
    flagged = {
        name: [row for row, each in enumerate(own) if _FLAGS & {w.kind for w in each.warnings}]
        for name, own in found.items()
    }
    for name, hypotheses in found.items():
        texts = [each.text for each in hypotheses]
        loops = sum(_repeats(t) - _repeats(s) >= 3 for s, t in zip(sources, texts, strict=True))
        bleu = _bleu(texts, references)
        print(f"{name}: BLEU {bleu:.2f}, {loops} lines loop, {len(flagged[name])} are flagged")
        for first in ("plain", "--norepair"):
            own, wanted = ([side[row] for row in flagged[first]] for side in (texts, references))
            print(f"  BLEU on the lines that are flagged under {first}: {_bleu(own, wanted):.2f}")


def measure_paragraphs(translate: Translate, sources: list[str], references: list[str]) -> None:
    """Both figures are scored against the same joined references."""
    paragraphs, joined = (list(map(" ".join, chunks(e, _PARAGRAPH))) for e in (sources, references))
    singly = _bleu(list(map(" ".join, chunks(translate(sources), _PARAGRAPH))), joined)
    together = _bleu(translate(paragraphs), joined)
    print(f"singly {singly:.2f}, in paragraphs {together:.2f} ({together / singly:.1%})")


def measure_time(translator: Translator, sources: list[str]) -> None:
    translator.translate(sources[:8])  # The first search also traces.
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(_TURNS):
        for repair, own in seconds.items():
            start = time.perf_counter()
            translator.translate(sources, repair=repair)
            own.append(time.perf_counter() - start)
    without, default = map(statistics.median, seconds.values())
    print(f"--norepair {without:.1f} s, default {default:.1f} s: {default / without:.2f} times")


def _count_flagged(translator: Translator, pairs: list[tuple[str, str]]) -> int:
    """The model is made to write each translation, which shows what it attends to."""
    sides = map(encode_lines, translator.vocabularies, zip(*pairs, strict=True))
    encoded = list(map(Pair, *sides))
    engine = translator.engine
    weights = for_each_pair(engine.attender(), encoded, engine.batch_size, engine.lanes, 4096)
    return sum(
        check(
            translator.vocabularies,
            source,
            Sentence(ids.source),
            text,
            Candidate(tuple(ids.target), 0.0, own),
        ).size
        > 0
        for (source, text), ids, own in zip(pairs, encoded, weights, strict=True)
    )


def _with_a_clause_cut(
    pairs: list[tuple[str, str]], generator: random.Random
) -> Iterator[tuple[str, str]]:
    for source, text in pairs:
        clauses = _clauses(text)
        long = [place for place, clause in enumerate(clauses) if _is_long(clause)]
        if long and len(clauses) > 1:
            place = generator.choice(long)
            rest = " ".join(clauses[:place] + clauses[place + 1 :])
            yield source, f"{rest[:-1]}." if place == len(clauses) - 1 else rest


def _with_a_clause_added(
    pairs: list[tuple[str, str]], generator: random.Random
) -> Iterator[tuple[str, str]]:
    pool = [clause for _, text in pairs for clause in _clauses(text) if _is_long(clause)]
    for source, text in pairs:
        clauses, space = _clauses(text), " " if text.endswith((" .", " ?", " !")) else ""
        added = generator.choice([each for each in pool if each not in clauses]).rstrip(" ,;:.?!")
        place = generator.randrange(len(clauses) + 1)
        if place < len(clauses):
            yield source, " ".join([*clauses[:place], f"{added}{space},", *clauses[place:]])
        else:
            yield source, f"{text.rstrip(' .?!')}{space}, {added}{space}."


def _clauses(text: str) -> list[str]:
    return re.split(r"(?<=[,;:]) ", text)


def _is_long(clause: str) -> bool:
    return len(re.findall(r"[^\s,;:.]+", clause)) >= _CLAUSE_WORDS


def _repeats(text: str) -> int:
    words = re.findall(r"\w+", text.lower())
    phrases = list(zip(words, words[1:], words[2:], strict=False))
    return len(phrases) - len(set(phrases))


def _bleu(translations: Sequence[str], references: Sequence[str]) -> float:
    return float(sacrebleu.corpus_bleu(translations, [references], force=True).score)


def _served(folder: Path) -> Translate:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    model = tf.saved_model.load(str(folder))

    def translate(lines: list[str]) -> list[str]:
        found = model.signatures["serving_default"](text=tf.constant(lines))["translation"]
        return [text.decode() for text in found.numpy()]

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, help="A SavedModel's numbered folder is called directly."
    )
    parser.add_argument("measure", choices=["planted", "repairing", "paragraphs", "time"])
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    given = parser.parse_args()
    set_runtime_defaults()
    translator = Translator.load(given.model)
    sources, references = (list(read_sentences(path)) for path in (given.source, given.reference))
    if translator.config.text.lowercase:
        references = [line.lower() for line in references]
    if given.measure == "paragraphs":
        is_served = (given.model / "saved_model.pb").exists()
        measure_paragraphs(
            _served(given.model) if is_served else translator.translate, sources, references
        )
    elif given.measure == "time":
        measure_time(translator, sources)
    else:
        measure = measure_planted if given.measure == "planted" else measure_repairing
        measure(translator, sources, references)


if __name__ == "__main__":
    main()
