"""An export's model card, in the form that the Hugging Face hub reads.

It holds no sentence of the training text and no path, since it is meant to be published.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tfaf.config.search_options import SearchOptions
from tfaf.errors import UserError
from tfaf.evaluation.bleu import Scorer
from tfaf.storage.exports import CTRANSLATE2
from tfaf.storage.run import Provenance
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.training.planning.splits import find_held_out
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)

_MOST_DIRECTIONS = 24  # More are counted, and not listed.
_LIMITS = (
    "It is worse on long sentences, and on text that is unlike its training text. It can leave "
    "words out or make them up and still read fluently, so have a speaker check whatever matters. "
    "Words that it has never seen may stay untranslated. "
    "Its vocabulary files hold words and names of the training text."
)
_SAVED_MODEL_PROGRAM = """\
import tensorflow as tf
import tensorflow_text  # Registers the tokenizer's operations.

model = tf.saved_model.load(".")
result = model.signatures["serving_default"](text=tf.constant(["Your sentence."]))
print(result["translation"].numpy()[0].decode())"""
_CTRANSLATE2_PROGRAM = """\
import tfaf

print(tfaf.Translator.load(".").translate(["Your sentence."])[0])"""


class Score(NamedTuple):
    split: str
    sentences: int
    bleu: float
    chrf: float
    signatures: str


def write_card(
    folder: Path,
    translator: Translator,
    provenance: Provenance,
    format: str,
    search: Mapping[str, Any],
) -> None:
    """Writes `README.md`. It scores the run's dev and test sets with the export's own `search`."""
    own = languages_of(translator.config.text)
    scores = list(_scores(translator, search))
    title = (
        f"Translation from {_name(own.source)} into {_name(own.target)}"
        if all(own)
        else "A translation model"
    )
    program = _CTRANSLATE2_PROGRAM if format == CTRANSLATE2 else _SAVED_MODEL_PROGRAM
    packages = (
        "tfaf with its extra `ctranslate2`"
        if format == CTRANSLATE2
        else "`tensorflow` and `tensorflow-text`"
    )
    sections = {
        "Languages": _languages(translator),
        "Use": f"Install {packages}. Run this in the model's folder.\n\n```python\n{program}\n```",
        "Data and origin": "\n".join(f"- {line}" for line in _origin(translator, provenance)),
        "Scores": _table(scores),
        "Limits": _LIMITS,
    }
    header = yaml.safe_dump(
        _metadata(translator, provenance, format, title, scores), sort_keys=False
    )
    body = "".join(f"\n## {name}\n\n{text}\n" for name, text in sections.items())
    (folder / "README.md").write_text(f"---\n{header}---\n\n# {title}\n{body}", "utf-8")


def _scores(translator: Translator, search: Mapping[str, Any]) -> Iterator[Score]:
    stored, config = translator.stored, translator.config
    if not (stored and stored.phase and stored.has_trained(config.text)):
        return
    options: dict[str, Any] = {**search, "n_best": None}
    kind = SearchOptions.resolve(config.search, **options)
    try:
        for name, text in find_held_out(config, stored.path).items():
            held_out = text.held_out()
            logger.info("Scoring the %s set for the model's card.", name)
            results = translator.search_in_detail(held_out.sources, **options)
            scorer, found = Scorer(config, held_out), [each.hypotheses[0].text for each in results]
            signatures = f"BLEU `{scorer.signature}`, chrF `{scorer.chrf_signature}`"
            signatures += f", search `{kind.kind}` with a beam of {kind.beam_size}"
            signatures += ", on tokenised text" * scorer.tokenised
            yield Score(name, len(found), scorer.bleu(found), scorer.chrf(found), signatures)
    except UserError as error:
        logger.warning("The model's card lacks scores: %s.", error)


def _metadata(
    translator: Translator, provenance: Provenance, format: str, title: str, scores: list[Score]
) -> dict[str, Any]:
    spoken = dict.fromkeys(code for direction in translator.directions for code in direction)
    codes = (Languages(code, None).codes()[0] for code in spoken)
    results = [
        {
            "task": {"type": "translation"},
            "dataset": {
                "type": translator.config.data.corpus or "custom",
                "name": f"The {each.split} set",
                "split": each.split,
            },
            "metrics": [
                {"type": key, "value": round(getattr(each, key), 2)} for key in ("bleu", "chrf")
            ],
        }
        for each in scores
    ]
    fields: dict[str, Any] = {
        "language": list(dict.fromkeys(filter(None, codes))),
        "license": provenance.licence
        if re.fullmatch(r"[\w.-]+", provenance.licence or "")
        else None,
        "base_model": provenance.base_model,
        "pipeline_tag": "translation",
        "library_name": "ctranslate2" if format == CTRANSLATE2 else "tensorflow",
        "tags": ["translation", "tfaf"],
        "model-index": results and [{"name": title, "results": results}],
    }
    return {key: value for key, value in fields.items() if value}


def _languages(translator: Translator) -> str:
    own, directions = languages_of(translator.config.text), translator.directions
    first = f"It translates from {_name(own.source)} into {_name(own.target)}."
    if len(directions) == 1:
        return first
    listed = ", ".join(f"{_code(source)} → {_code(target)}" for source, target in directions)
    listed = f": {listed}" if len(directions) <= _MOST_DIRECTIONS else ""
    means = "Through tfaf's `source_language` and `target_language`"
    text = f"{first} {means} it has {len(directions):,} directions{listed}."
    record = translator.vocabularies.source.directions
    if record and 0 < len(record.trained) < len(directions):
        text += " It may have forgotten those that its last training text lacked."
    return text


def _origin(translator: Translator, provenance: Provenance) -> Iterator[str]:
    config = translator.config
    members = len(translator.graph.members) if translator.has_network else 1
    networks = (
        f"an ensemble of {members} networks" if members > 1 else f"a {config.model.type} network"
    )
    yield f"It is {networks}, exported by tfaf."
    if provenance.base_model or provenance.licence:
        name = _code(provenance.base_model) if provenance.base_model else "a published model"
        licence = (
            f"the licence {_code(provenance.licence)}"
            if provenance.licence
            else "no stated licence"
        )
        terms = ", which forbids commercial use" if "-nc" in (provenance.licence or "") else ""
        yield f"It goes back to {name}, which has {licence}{terms}."
    if config.data.corpus and not config.data.train:
        yield f"Its corpus is {_code(config.data.corpus)}."
    for direction, count in provenance.pairs.items():
        named = "" if "None" in direction else f" of {_code(direction)}"
        yield f"It was trained on {count:,} pairs{named}."
    if provenance.synthetic_pairs:
        yield f"A further {provenance.synthetic_pairs:,} pairs were back-translated."
    if not provenance.pairs:
        yield "tfaf has no record of its training text."


def _table(scores: list[Score]) -> str:
    if not scores:
        return "It was not scored, since no dev or test set was at hand."
    rows = (f"| {e.split} | {e.sentences:,} | {e.bleu:.2f} | {e.chrf:.2f} |" for e in scores)
    table = "\n".join(["| Set | Sentences | BLEU | chrF |", "|---|---:|---:|---:|", *rows])
    return (
        f"{table}\n\nThese are the scores of `tfaf translate` with this model. The dev set also "
        f"chose the checkpoint. Signatures: {scores[-1].signatures}."
    )


def _name(code: str | None) -> str:
    return _code(code) if code else "an unnamed language"


def _code(text: str | None) -> str:
    """Returns text as Markdown's code, so that it is never read as markup."""
    return f"`{' '.join(str(text).replace('`', ' ').split())}`"
