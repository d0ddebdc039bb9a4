"""Reads and checks what a run is to train on."""

import hashlib
import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tfaf.data.directions import directions_of
from tfaf.data.encoded import EncodedCorpus
from tfaf.data.parallel import HeldOut, ParallelText, joined
from tfaf.data.vocabularies import given_vocabulary
from tfaf.errors import UserError
from tfaf.evaluation.bleu import Scorer
from tfaf.storage.migrations import LINKS, RAW_REFERENCE
from tfaf.text.readers.languages import Languages
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers
from tfaf.text.vocabulary.vocabularies import SIDES
from tfaf.training.planning import splits
from tfaf.training.planning.given import GivenModel
from tfaf.training.planning.languages import each_direction
from tfaf.training.planning.plan import RunPlan
from tfaf.translation.engines.lines import encode_lines

logger = logging.getLogger(__name__)

_LEGIBLE_CHARACTERS = 60


class TrainingData(NamedTuple):
    tokenizers: Tokenizers
    corpus: EncodedCorpus
    dev: dict[Languages, HeldOut]  # By direction, as `each_direction` names them.
    examples: dict[Languages, list[tuple[str, ...]]]  # A few pairs to show, of one direction.
    cache: Path


@dataclass(frozen=True)
class Inputs:
    """Holds a run's inputs. `check` reads every file, so bad input stops a run before it writes."""

    plan: RunPlan
    text: ParallelText
    links_fingerprint: str | None
    held_out: list[tuple[ParallelText, HeldOut]]
    dev: dict[Languages, HeldOut]
    given: GivenModel | None
    fingerprints: dict[str, str]

    @classmethod
    def check(cls, plan: RunPlan) -> Self:
        config, begun = plan.config, plan.run.path if plan.resumes else None
        text = splits.find_taught_text(config, plan.run.path, plan.resumes)
        fingerprints = {"data.train": text.fingerprint()}
        for key in ("monolingual", "target_monolingual"):
            if paths := getattr(config.data, f"{key}_paths"):
                fingerprints[f"data.{key}"] = _fingerprint(splits.read_monolingual(config, paths))
        links = text.links_fingerprint()
        if links and any(phase.reads_links for phase in plan.phases):
            fingerprints[LINKS] = links
        # Without pairs of the user's, the dev set is among the translations in the run.
        dev_texts = splits.find_scored(config, "dev", begun if config.data.train else plan.run.path)
        dev = {direction: split.held_out() for direction, split in dev_texts.items()}
        held_out = list(zip(dev_texts.values(), dev.values(), strict=True))
        for own in each_direction(config).values():
            tests = [splits.find_split(own, "test"), *splits.find_extra_tests(own).values()]
            held_out += [(split, split.held_out()) for split in tests if split]
        if dev:
            fingerprints["data.dev"] = joined(list(dev_texts.values())).fingerprint()
            fingerprints[RAW_REFERENCE] = raw_reference_fingerprint(dev.values())
        elif config.train.patience:
            raise UserError(
                "train.patience watches the dev set; set data.dev, or train.patience=null"
            )
        if held_out:
            Scorer(config, held_out[0][1])  # Refuses scoring that could not work.
        for side in SIDES:
            if vocabulary := given_vocabulary(config, side):
                digest = hashlib.sha256(vocabulary.serialize())
                fingerprints[f"text.{side}_vocab"] = digest.hexdigest()
        given = GivenModel.read(plan.model) if plan.model else None
        if role := plan.role:
            stored = plan.run.fingerprints().get(role, "")  # Describes the run's own copy.
            fingerprints[role] = given.weights.fingerprint() if given else stored
        return cls(plan, text, links, held_out, dev, given, fingerprints)

    def check_lengths(self, tokenizers: Tokenizers) -> None:
        for split, held_out in self.held_out:
            try:
                encode_lines(tokenizers.source, held_out.sources)
                encode_lines(tokenizers.target, held_out.targets)
            except UserError as error:
                raise UserError(f"{split}: {error}") from None

    def load(self) -> TrainingData:
        run = self.plan.run
        corpus = EncodedCorpus(run.encoded_pairs)
        tokenizers = load_tokenizers(run.vocabulary, self.plan.config.text)
        for own in self.text.corpora():
            logger.info('The first pair of %s is "%s" → "%s".', own, *own.first_pair())
            if scored := own.removed().in_dev_or_test:
                logger.info(f"{scored:,} of its pairs are left out: a dev or test set has them.")
        if self.plan.config.data.target_monolingual:
            synthetic = (each for each in self.text.corpora() if each.is_synthetic)
            count = sum(all(pair) for each in synthetic for pair in each.pairs())
            level = logging.INFO if count else logging.WARNING
            logger.log(level, f"{count:,} back-translated pairs have passed the filter.")
        if directions := directions_of(self.plan.config):
            logger.info("The model has the directions %s.", ", ".join(map(str, directions)))
        logger.info("%s.", corpus.counts)
        corpus.counts.warn_of_long_pairs()
        logger.info("Vocabularies of %s and %s.", *(f"{side.size:,}" for side in tokenizers))
        direction = next(iter(self.dev or each_direction(self.plan.config)))
        if dev := self.dev.get(direction):
            shown = pairs_to_show(zip(dev.sources, dev.targets, strict=True))
        else:
            shown = pairs_to_show(self.text.by_direction().get(direction, self.text).pairs())
        return TrainingData(tokenizers, corpus, self.dev, {direction: shown}, run.cache)


def pairs_to_show(pairs: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    """Picks the first three pairs that fit a small picture, or else the shortest early ones."""
    early = [tuple(pair) for pair in itertools.islice(filter(all, pairs), 1000)]
    return sorted(early, key=lambda pair: max(_LEGIBLE_CHARACTERS, *map(len, pair)))[:3]


def raw_reference_fingerprint(dev: Iterable[HeldOut]) -> str:
    return _fingerprint(line for each in dev for line in each.raw_references or ())


def _fingerprint(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
