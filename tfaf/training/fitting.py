"""Fits the beam search's rewards on the dev set, once training has ended."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from tfaf.config.search_options import Rewards
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.storage.formats import FORMAT, read_manifest
from tfaf.storage.storing import write_rewards
from tfaf.text.readers.languages import Languages
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.vocabularies import Vocabulary
from tfaf.training.planning.plan import RunPlan
from tfaf.translation.engines.results import Hypothesis
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)

FEWEST_SENTENCES = 100  # On fewer, the fit would follow chance.
_MOST_SENTENCES = 1000  # Of one direction. Three or more directions share twice as many.
_WEIGHTS = (0.0, 0.1, 0.2, 0.4, 0.8, 1.6)
_FIRST = Rewards(length=0.1, coverage=0.1, repetition=0.1)
# What copying must gain. A word that is left untranslated costs a reader more than these scores.
_GAIN_OF_COPYING = 1.0


def fit_search(plan: RunPlan, dev: Mapping[Languages, HeldOut]) -> None:
    """Stores the rewards of each direction that gains by them, unless the run has them already."""
    run, config = plan.run, plan.config
    dev = {key: own for key, own in dev.items() if len(own.sources) >= FEWEST_SENTENCES}
    # A large model would take long, and CTranslate2, which usually serves it, has no rewards.
    may_be_large = plan.role and config.model.type == "transformer"
    is_wanted = dev and config.search.repair and config.search.beam_size > 1 and not may_be_large
    is_older = read_manifest(run.manifest_path)["format"] < FORMAT  # It was only looked at.
    if not is_wanted or is_older or run.rewards_path.exists():
        return
    logger.info("Fitting the search on the dev set.")
    translator, fitted = Translator.load(run.path), {}
    size = max(min(_MOST_SENTENCES, 2 * _MOST_SENTENCES // len(dev)), 3 * FEWEST_SENTENCES)
    for direction, whole in dev.items():
        own = translator.in_direction(*direction)
        if rewards := fit_rewards(own, _sample(whole, size)):
            fitted[own.direction_key] = rewards
            if rewards.copies_words:
                logger.info(
                    "The dev set borrows many words, so %s copies those that training never saw.",
                    own.direction_key or "the search",
                )
    write_rewards(run.rewards_path, fitted)


def fit_rewards(translator: Translator, dev: HeldOut) -> Rewards | None:
    """Returns the rewards with the best sum of BLEU and chrF, or None if it is best without any.

    chrF alone would prefer translations that are too long, and BLEU alone is mostly noise on the
    hardest tasks.
    """
    scorer = Scorer(translator.config, dev)

    @functools.cache
    def search(rewards: Rewards | None, repair: bool) -> list[Hypothesis]:
        results = translator.search_in_detail(dev.sources, rewards=rewards, repair=repair)
        return [Hypothesis(*result.hypotheses[0][:3]) for result in results]

    @functools.cache
    def merit(rewards: Rewards | None, repair: bool = False) -> float:
        texts = [each.text for each in search(rewards, repair)]
        return scorer.bleu(texts) + scorer.chrf(texts)

    def length(found: list[Hypothesis]) -> float:
        """Returns the translations' characters as a share of the references'."""
        return max(sum(len(each.text) for each in found), 1) / max(sum(map(len, dev.targets)), 1)

    # The model's tokens may be shorter than the references', so characters are compared.
    found = search(None, True)
    written = sum(len(each.ids) - each.ids.count(END_ID) for each in found)
    read = max(len(translator.vocabularies.source.encode(dev.sources).values), 1)
    best = _FIRST._replace(ratio=round(written / read / length(found), 2))
    for name in _ways_of_copying(translator.vocabularies.source):
        if merit(tried := _with(best, name, True)) > merit(best) + _GAIN_OF_COPYING:
            best = tried
    weights = ["length", "repetition", "coverage", *["opposite"] * bool(translator.graph.opposite)]
    for name in [*weights, "length"]:
        best = _climb(merit, best, name)
    # Words beyond the references' length would raise chrF, and be made up.
    best = best._replace(ratio=round(best.ratio / max(length(search(best, False)), 1), 2))
    return best if merit(best, True) > merit(None, True) else None


def _ways_of_copying(source: Vocabulary) -> tuple[str, ...]:
    """Returns the fields of `Rewards` that the fit may turn on, to copy unseen words."""
    if not source.names:
        return ()
    # A line of many copied words is no longer in the language that was chosen among several.
    return ("copies_names",) if source.directions else ("copies_names", "copies_words")


def _climb(merit: Callable[[Rewards], float], best: Rewards, name: str) -> Rewards:
    """Raises one weight for as long as that gains, or else lowers it."""
    place = _WEIGHTS.index(getattr(best, name))
    for values in (_WEIGHTS[place + 1 :], _WEIGHTS[:place][::-1]):
        for value in values:
            if merit(tried := _with(best, name, value)) <= merit(best):
                break
            best = tried
        if getattr(best, name) != _WEIGHTS[place]:
            break
    return best


def _with(rewards: Rewards, name: str, value: Any) -> Rewards:
    return rewards._replace(**{name: value})


def _sample(dev: HeldOut, size: int) -> HeldOut:
    """Takes sentences evenly from the whole set."""
    count = len(dev.sources)
    rows = sorted({row * count // size for row in range(size)})
    sources, targets, raw = ([column[row] for row in rows] if column else [] for column in dev)
    return HeldOut(sources, targets, raw or None)
