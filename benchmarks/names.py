"""How many of the rare names and the numbers that a source shares with its reference are kept.

python -m benchmarks.names TRAINING_SOURCE SOURCE REFERENCE TRANSLATION...
"""

import argparse
import collections
from pathlib import Path

import regex
import sacrebleu

from tfaf.text.readers.lines import read_sentences

RARE = 3  # A rare name occurs less often than this in the training text.
_NAME, _NUMBER = regex.compile(r"\b\p{Lu}\pL+"), regex.compile(r"[0-9]+")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("training_source", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("translations", type=Path, nargs="+")
    given = parser.parse_args()
    training = read_sentences(given.training_source)
    seen = collections.Counter(word for line in training for word in _NAME.findall(line))
    sources, references = (list(read_sentences(path)) for path in (given.source, given.reference))
    for path in given.translations:
        lines = list(read_sentences(path))
        print(f"{path}: BLEU {sacrebleu.corpus_bleu(lines, [references]).score:.2f}", end="")
        for title, pattern in (("rare names", _NAME), ("numbers", _NUMBER)):
            kept = [
                word in pattern.findall(line)
                for source, reference, line in zip(sources, references, lines, strict=True)
                for word in set(pattern.findall(source)) & set(pattern.findall(reference))
                if seen[word] < RARE
            ]
            print(f", {sum(kept)} of {len(kept)} {title}", end="")
        print()


if __name__ == "__main__":
    main()
