"""Counts how often a model of several directions writes the language that it was asked for.

python -m benchmarks.right_language DATA RUN

A naive Bayes classifier of letter trigrams, learned from the training text, names each line's
language. The test sentences are translated singly, and the first 200 also in paragraphs of four. A
paragraph's translation is cut into four equal parts, and each is judged by itself.
"""

import collections
import json
import math
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

import tfaf
from benchmarks.tables import header, row
from benchmarks.tasks import LITTLE_DATA, Task
from tfaf.cli.runtime import set_runtime_defaults
from tfaf.text.readers.lines import chunks

_TFAF = [sys.executable, "-m", "tfaf"]
_SENTENCES_IN_A_PARAGRAPH, _PARAGRAPHS = 4, 50


class Classifier:
    def __init__(self, texts: Mapping[str, Iterable[str]]) -> None:
        self._counts = {
            code: collections.Counter(each for line in lines for each in _trigrams(line))
            for code, lines in texts.items()
        }
        self._totals = {code: counts.total() for code, counts in self._counts.items()}

    def share(self, code: str, lines: list[str]) -> str:
        """Returns the share of the lines that are in a language."""
        return f"{np.mean([self._language(line) == code for line in lines]):.1%}"

    def _language(self, line: str) -> str:
        def score(code: str) -> float:
            counts, total = self._counts[code], self._totals[code]
            return sum(math.log((counts[each] + 0.1) / total) for each in _trigrams(line))

        return max(self._counts, key=score)


def _trigrams(line: str) -> list[str]:
    """Leaves out numbers and names, which every language copies."""
    first, *others = line.split() or [""]
    words = [first.lower(), *(each for each in others if each == each.lower())]
    text = f" {' '.join(each for each in words if not each[:1].isdigit())} "
    return [text[start : start + 3] for start in range(len(text) - 2)]


def _paragraphs(lines: list[str]) -> list[str]:
    ended = [line if line[-1:] in ".?!" else f"{line}." for line in lines]
    return list(map(" ".join, chunks(ended, _SENTENCES_IN_A_PARAGRAPH)))


def _quarters(paragraphs: Iterable[str]) -> list[str]:
    parts = (np.array_split(each.split(), _SENTENCES_IN_A_PARAGRAPH) for each in paragraphs)
    return [" ".join(words) for own in parts for words in own]


def _by_command(run: str, task: Task, lines: list[str]) -> list[str]:
    flags = f"--model={run}", f"--source_language={task.source}", f"--target_language={task.target}"
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(
        [*_TFAF, "translate", *flags], input=text, capture_output=True, encoding="utf-8", check=True
    )
    return done.stdout.splitlines()


def _by_server(url: str, task: Task, lines: list[str]) -> Iterator[str]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for texts in chunks(lines, _PARAGRAPHS):
        body = json.dumps({"q": texts, "source": task.source, "target": task.target}).encode()
        request = urllib.request.Request(
            f"{url}/translate", body, {"Content-Type": "application/json"}
        )
        with direct.open(request) as response:
            yield from json.load(response)["translatedText"]


def _by_saved_model(translator: tfaf.Translator, task: Task, lines: list[str]) -> list[str]:
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        export = translator.in_direction(task.source, task.target).export(folder, card=False)
        model = tf.saved_model.load(str(export))
        found = model.translate(tf.constant(lines))
    return [line.decode() for line in found["translation"].numpy()]


def main(data: Path, run: str) -> None:
    translator = tfaf.Translator.load(run)
    every = (way for task in LITTLE_DATA for way in (task, task.reversed()))
    tasks = [each for each in every if (each.source, each.target) in translator.directions]
    texts = collections.defaultdict[str, list[str]](list)
    for task in tasks:
        texts[task.target] += task.read(data, "train").targets
    classifier = Classifier(texts)
    print(header("Direction", "References", "Sentences", "Paragraphs", "Server", "SavedModel"))
    command = [*_TFAF, "serve", f"--model={run}", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            for task in tasks:
                test = task.read(data, "test")
                paragraphs, count = _paragraphs(test.sources)[:_PARAGRAPHS], len(test.sources)
                both = _by_command(run, task, test.sources + paragraphs)
                in_paragraphs = (
                    both[count:],
                    _by_server(url, task, paragraphs),
                    _by_saved_model(translator, task, paragraphs),
                )
                columns = test.targets, both[:count], *map(_quarters, in_paragraphs)
                print(
                    row(str(task), *(classifier.share(task.target, e) for e in columns)), flush=True
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    set_runtime_defaults()
    main(Path(sys.argv[1]), sys.argv[2])
