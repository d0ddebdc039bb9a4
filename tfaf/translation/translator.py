"""Text in, text out: the one path behind translating, scoring, aligning and exporting."""

import copy
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from tfaf.config import Config
from tfaf.config.search_options import Rewards, SearchOptions
from tfaf.config.text import TextConfig
from tfaf.errors import UserError
from tfaf.storage.exports import has_no_network
from tfaf.storage.names import StoredModel, find_model
from tfaf.text.markup.glossary import Glossary
from tfaf.text.preparation import Preparation
from tfaf.text.readers.languages import Languages, languages_of
from tfaf.text.readers.lines import clean
from tfaf.text.readers.links import Link
from tfaf.text.tokens import END_ID
from tfaf.text.vocabulary.directed import for_text, in_direction, leading_ids, pinned
from tfaf.text.vocabulary.spans import TokenAttention, spans_of_ids, spans_of_text, spans_of_words
from tfaf.text.vocabulary.vocabularies import Vocabularies
from tfaf.translation.engines.ctranslate2_engine import CTranslate2Engine
from tfaf.translation.engines.engine import Engine, Likelihood, Pair
from tfaf.translation.engines.limits import BATCH_TOKENS, SCORING_TOKENS
from tfaf.translation.engines.lines import (
    checked_text,
    encode_lines,
    for_each_pair,
    paired,
    windows,
)
from tfaf.translation.engines.results import DetailedHypothesis, Hypothesis, LineResult
from tfaf.translation.line_warnings import WarningLog
from tfaf.translation.loading import open_engine
from tfaf.translation.pipeline import Pipeline
from tfaf.translation.reading import Reader, preparation_for
from tfaf.translation.resources import (
    Given,
    TranslationMemory,
    glossary_of,
    kept_patterns,
    memory_of,
)

# Whatever needs TensorFlow is imported where it is used, so a CTranslate2 export runs without it.
if TYPE_CHECKING:
    from tfaf.models import Seq2Seq
    from tfaf.text.vocabulary.pair import Tokenizers
    from tfaf.translation.engines.graph import TextGraph
    from tfaf.translation.engines.graph_engine import GraphEngine

ModelName = str | os.PathLike[str] | StoredModel
_MOST_VIEWS = 16


class Translator:
    """Translates, scores and aligns lines of text.

    Args:
        network: A trained `Seq2Seq`. It is not copied, so further training shows at once.
        tokenizers: The source's and the target's tokenizer, which it was trained with.
        config: Settings, of which `search` gives the default search. By default the model and
            text settings are read from `network` and `tokenizers`.

    Example:
        >>> translator = Translator.load("runs/demo")  # Or Translator(network, tokenizers)
        >>> translator.translate(["The cat finds me."], beam_size=5)
        ['Le chat me trouve.']
    """

    def __init__(
        self,
        network: "Seq2Seq | Engine",
        tokenizers: "Tokenizers | Vocabularies",
        config: Config | None = None,
    ) -> None:
        self.engine: Engine
        if isinstance(tokenizers, Vocabularies):  # `load` has opened the engine.
            self.engine, self.vocabularies = cast(Engine, network), tokenizers
            self.config = config or Config()
        else:
            engine, self.config = _graph_engine_for(network, tokenizers, config)
            self.engine, self.vocabularies = engine, engine.graph.tokenizers.vocabularies
        self._views: dict[Languages, Self]  # The translators of other directions.
        self.stored: StoredModel | None = None  # Where it was loaded from.
        self.fitted: dict[str, Rewards] = {}  # As `StoredModel.rewards` returns them.
        self._take_direction(self.config.text)

    def with_engine(self, engine: Engine) -> Self:
        """Returns a copy that searches and scores through `engine`, which runs the same model."""
        translator = copy.copy(self)
        translator.engine, translator._views = engine, {}
        return translator

    @classmethod
    def load(
        cls,
        path: ModelName | Sequence[ModelName],
        device: str = "auto",
        *,
        source_language: str | None = None,
        target_language: str | None = None,
    ) -> "Translator":
        """Opens a stored model, or an ensemble of several that share their vocabularies.

        Args:
            path: `RUN[:pretrain|main][:best|latest|average]`, an export's folder, or a list.
            device: Where a CTranslate2 export runs: `cpu`, `cuda`, or `auto` for a GPU if there
                is one. TensorFlow uses any GPU that it sees.
            source_language, target_language: The default among a model's directions.
        """
        names = [path] if isinstance(path, str | os.PathLike | StoredModel) else list(path)
        if not (models := [e if isinstance(e, StoredModel) else find_model(e) for e in names]):
            raise UserError("the list of models is empty; name at least one")
        if source_language or target_language:
            models[0] = models[0].in_direction(source_language, target_language)
        translator = cls(*open_engine(models, device), models[0].config)
        translator.stored, translator.fitted = models[0], models[0].rewards()
        return translator

    @property
    def directions(self) -> list[Languages]:
        """Returns each pair of languages that the model translates. An unknown one is None."""
        directions = self.vocabularies.source.directions
        return directions.pairs if directions else [languages_of(self.config.text)]

    def in_direction(
        self, source_language: str | None = None, target_language: str | None = None
    ) -> Self:
        """Returns a translator of the same weights whose default is one of its directions.

        A language that is left out is the present default, or else the only one that fits.
        """
        directions, asked = (
            self.vocabularies.source.directions,
            Languages(source_language, target_language),
        )
        if not directions:
            return self
        if not (view := self._views.get(asked)):
            if (text := directions.chosen(self.config.text, asked)) == self.config.text:
                return self
            view = copy.copy(self)
            view._take_direction(text)
            # Each holds its own traced graphs, and a published model may have thousands.
            self._views = dict([*self._views.items(), (asked, view)][-_MOST_VIEWS:])
        return view

    @property
    def rewards(self) -> Rewards | None:
        """Returns what training has fitted on the dev set for this direction's beam search."""
        return self.fitted.get(self.direction_key)

    @property
    def direction_key(self) -> str:
        """Returns the default direction as `fitted` names it, which is "" for the only one."""
        return str(languages_of(self.config.text)) if self.vocabularies.source.directions else ""

    @property
    def has_network(self) -> bool:
        """Tells whether there is a Keras model, which a CTranslate2 export lacks."""
        return not isinstance(self.engine, CTranslate2Engine)

    @property
    def tokenizers(self) -> "Tokenizers":
        """Returns the source's and the target's tokenizer, which run in a graph."""
        from tfaf.text.vocabulary.pair import Tokenizers

        return self.graph.tokenizers if self.has_network else Tokenizers.of(self.vocabularies)

    @property
    def network(self) -> "Seq2Seq":
        """Returns the Keras model."""
        return self.graph.network

    @property
    def graph(self) -> "TextGraph":
        """Returns the network and the tokenizers as operations on padded ids."""
        return self._graph_engine.graph

    def translate(self, lines: Iterable[str], **options: Any) -> list[str]:
        """Returns the best translation of each of `lines`. `options` are `search`'s keywords."""
        return [hypotheses[0].text for hypotheses in self.search(lines, **options)]

    def search(
        self,
        lines: Iterable[str],
        batch_size: int | None = None,
        window: int | None = None,
        **options: Any,
    ) -> Iterator[list[Hypothesis]]:
        """Yields each line's hypotheses, best first. A blank line gives a blank.

        Args:
            lines: Strings, or any iterable of them.
            batch_size: The most lines that are searched at a time; by default 64, or 512 on a GPU.
            window: The most lines that are read ahead; by default 16 batches.
            **options: The flags of `tfaf translate`, such as `beam_size=5`, `protect=False` or
                `glossary={"thread": "fil"}`. Missing terms and unknown characters are logged.
        """
        results = self.search_in_detail(lines, batch_size, window, **options)
        return (
            [Hypothesis(each.text, each.score, each.ids) for each in result.hypotheses]
            for result in self._log.passing(results)
        )

    def search_in_detail(
        self,
        lines: Iterable[str],
        batch_size: int | None = None,
        window: int | None = None,
        *,
        token_scores: bool = False,
        alignments: bool = False,
        flag_long_lines: bool = False,
        source_language: str | None = None,
        target_language: str | None = None,
        glossary: Glossary | Given | None = None,
        memory: TranslationMemory | Given | None = None,
        keep: str | Iterable[str] = (),
        escaped: bool = False,
        first_line: int = 1,
        **options: Any,
    ) -> Iterator[LineResult]:
        """Yields what `search` does, with each hypothesis's warnings, and more on request.

        Args:
            lines, batch_size, window, **options: As in `search`.
            token_scores: Give each token's log-probability.
            alignments: Link each target word to the source word that it attended to most.
            flag_long_lines: Give a line over the limits an `error`, where otherwise it raises.
            source_language, target_language: Choose among the model's directions. They also name
                the rules that find the sentences, and the columns of a glossary or a memory.
            glossary: Terms and their translations, as a mapping or the path of a table.
            memory: Whole lines or sentences and their translations, as a mapping or a path.
            keep: Regular expressions for further placeholders.
            escaped: The lines are XML or HTML, so `&`, `<` and `>` are written as entities.
            first_line: The number of the first line, which decides its samples.
        """
        own = self.in_direction(source_language, target_language)
        batch_size = self._rows(batch_size)
        search = SearchOptions.resolve(self.config.search, **own.with_rewards(options))
        languages = languages_of(own.config.text, source_language, target_language)
        vocabularies = own.vocabularies.in_languages(languages)
        reader = Reader(
            preparation_for(vocabularies, search, kept_patterns(keep)),
            search,
            glossary_of(glossary, languages),
            memory_of(memory, languages),
            escaped,
        )
        pipeline = Pipeline(
            own.engine,
            vocabularies,
            reader,
            search,
            batch_size,
            token_scores=token_scores,
            alignments=alignments,
            flag_long_lines=flag_long_lines,
        )
        numbered = windows(lines, batch_size, window, first_line)
        return itertools.chain.from_iterable(itertools.starmap(pipeline.translate, numbered))

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        batch_size: int | None = None,
        protect: bool = True,
        **direction: str | None,
    ) -> list[float]:
        """Returns the natural log-probability of each target, end token included.

        Args:
            sources, targets: The sentences, with one target for each source.
            batch_size: The most pairs that are scored at a time.
            protect: Mask tags and placeholders, as a search does.
            **direction: `source_language` and `target_language`, as in `in_direction`.
        """
        rows = self.in_direction(**direction).likelihoods(
            paired(sources, targets), batch_size, protect
        )
        return [row.log_probability for row in rows]

    def likelihoods(
        self,
        pairs: Iterable[tuple[str, str | Hypothesis | DetailedHypothesis]],
        batch_size: int | None = None,
        protect: bool = True,
    ) -> Iterator[Likelihood]:
        """Yields the log-probability, entropy and token count of each of `pairs`.

        A hypothesis of one sentence is scored by its own ids, since its text may have others.
        `batch_size` and `protect` are as in `score`.
        """
        own, batch_size = self.in_direction(), self._rows(batch_size)
        for first, window in windows(pairs, batch_size):
            scored = [(source, _unless_joined(target)) for source, target in window]
            encoded = own._encode_pairs(scored, first, protect)
            found = for_each_pair(own.engine.scorer(), encoded, batch_size, own.engine.lanes)
            for pair, (scores, entropy) in zip(encoded, found, strict=True):
                yield Likelihood(sum(scores), entropy, len(scores) if pair.length > 1 else 0)

    def align(
        self,
        sources: Iterable[str],
        targets: Iterable[str] | Iterable[Hypothesis | DetailedHypothesis],
        batch_size: int | None = None,
        posterior: bool = False,
        **direction: str | None,
    ) -> Iterator[tuple[Link, ...]]:
        """Yields each pair's links `(source word, target word)`, counted from 0 between spaces.

        Args:
            sources, targets: The pairs. A target word links to the source word it attended to most.
            batch_size: The most pairs that are aligned at a time.
            posterior: Weigh attention by how well each source word explains the target word.
            **direction: `source_language` and `target_language`, as in `in_direction`.
        """
        if (own := self.in_direction(**direction)) is not self:
            yield from own.align(sources, targets, batch_size, posterior)
            return
        given: list[tuple[str, Any]] = paired(sources, targets)
        pairs = [(source, self._as_written(target)) for source, target in given]
        attend = self._graph_engine.attender(posterior) if posterior else self.engine.attender()
        batch_size, tokens = self._rows(batch_size), SCORING_TOKENS if posterior else BATCH_TOKENS
        for first, window in windows(pairs, batch_size):
            encoded = self._encode_pairs(window, first, protect=False)
            weights = for_each_pair(attend, encoded, batch_size, self.engine.lanes, tokens)
            yield from map(self._links, *zip(*window, strict=True), weights)

    def save(self, run_dir: str | os.PathLike[str]) -> Path:
        """Stores the model in the new folder `run_dir`, which every command takes as `--model`."""
        from tfaf.models.weights import named_variables, read_variables
        from tfaf.storage.checkpoints import Weights
        from tfaf.storage.portable import describing
        from tfaf.storage.storing import store_model

        if self.graph.others:
            raise UserError("an ensemble is no run; export it, or load its models as a list")
        weights = Weights(self.network.architecture, read_variables(named_variables(self.network)))
        config = describing(self.network, self.tokenizers, self.config)
        provenance = self.stored.provenance() if self.stored else None
        return store_model(
            run_dir, weights, self.tokenizers, config, "Translator.save", provenance, self.fitted
        )

    def export(
        self,
        output_dir: str | os.PathLike[str],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        card: bool = True,
        **options: Any,
    ) -> Path:
        """Writes the next numbered version under `output_dir`, and returns its folder.

        Args:
            source_language, target_language: The direction of a SavedModel's signatures.
            card: Write a model card, for which the run's dev and test sets are translated.
            **options: The flags of `tfaf export`, such as `beam_size=5` or `format="ctranslate2"`.
        """
        from tfaf.conversion.exporting.export import export
        from tfaf.training.card import write_card

        own = self.in_direction(source_language, target_language)
        return export(own, Path(output_dir), write_card if card else None, **options)

    def with_rewards(self, options: dict[str, Any]) -> dict[str, Any]:
        """Adds the fitted rewards to a search's `options`, unless these ask for plain ranks."""
        repairs = self.config.search.repair if options.get("repair") is None else options["repair"]
        is_wanted = repairs and options.get("length_penalty") is None
        return {"rewards": self.rewards, **options} if is_wanted else options

    def _rows(self, batch_size: int | None) -> int:
        return self.engine.batch_size if batch_size is None else batch_size

    def _take_direction(self, text: TextConfig) -> None:
        self.config = self.config.model_copy(update={"text": text})
        self.vocabularies = for_text(self.vocabularies, text)
        self._views = {}
        self._log = WarningLog(self.vocabularies.source)
        source, target = self.vocabularies
        if source.directions and source.whole:
            opposite, reverse = None, languages_of(text).reversed()
            if reverse in source.directions.trained and source.tokens == target.tokens:
                prefix = source.directions.text_for(text, reverse).source_prefix
                opposite = leading_ids(in_direction(self.vocabularies, reverse), prefix)
            leading = leading_ids(self.vocabularies, text.source_prefix)
            engine = cast("GraphEngine | CTranslate2Engine", self.engine)
            self.engine = engine.in_direction(self.vocabularies, leading, opposite)

    @property
    def _graph_engine(self) -> "GraphEngine":
        if isinstance(self.engine, CTranslate2Engine):
            raise has_no_network(self.engine.folder)
        return cast("GraphEngine", self.engine)

    def _encode_pairs(
        self, pairs: Sequence[tuple[str, str | Hypothesis]], first: int, protect: bool
    ) -> list[Pair]:
        sources = checked_text([source for source, _ in pairs], first)
        texts = [target.text if isinstance(target, Hypothesis) else target for _, target in pairs]
        targets = checked_text(texts, first)
        preparation = Preparation(self.vocabularies, carries_unspellable=False)
        for row in range(len(pairs)) if protect else ():
            if isinstance(pairs[row][1], Hypothesis):  # Its ids have the search's marks.
                sources[row] = preparation.source(sources[row])
            else:
                sources[row], targets[row] = preparation.pair(sources[row], targets[row])
        own_ids = [target.ids if isinstance(target, Hypothesis) else () for _, target in pairs]
        typed = ["" if ids else text for ids, text in zip(own_ids, targets, strict=True)]
        typed_ids = encode_lines(self.vocabularies.target, typed, first)
        target_ids = [own or ids for own, ids in zip(own_ids, typed_ids, strict=True)]
        source_ids = encode_lines(self.vocabularies.source, sources, first)
        return list(map(Pair, source_ids, target_ids))

    def _as_written(self, target: str | Hypothesis | DetailedHypothesis) -> str | Hypothesis:
        """Returns what to align: a hypothesis, or its text if that has gained tags or terms."""
        target = _unless_joined(target)
        if not isinstance(target, Hypothesis):
            return target
        words = self.vocabularies.target.decode(target.ids[:-1]).split()
        return target if len(words) == len(target.text.split()) else target.text

    def _links(self, source: str, given: str | Hypothesis, weights: np.ndarray) -> tuple[Link, ...]:
        if not (source := clean(*checked_text([source], 1))):
            return ()
        read, written = self.vocabularies
        if isinstance(given, Hypothesis):
            target = written.decode(given.ids[:-1])
            tokens = spans_of_ids(written, given.ids[:-1], target)
        else:
            target = clean(*checked_text([given], 1))
            tokens = spans_of_text(written, target)
        attention = TokenAttention(weights, spans_of_text(read, source), tokens)
        best = attention.between(spans_of_words(source), spans_of_words(target)).argmax(axis=1)
        return tuple(zip(best.tolist(), itertools.count()))


def _graph_engine_for(
    network: object, given: "Tokenizers", config: Config | None
) -> tuple["GraphEngine", Config]:
    """Checks a user's network and tokenizers, and returns their engine and their settings."""
    from tfaf.models import Seq2Seq
    from tfaf.storage.portable import describing
    from tfaf.text.vocabulary.pair import Tokenizers
    from tfaf.translation.engines.graph import TextGraph
    from tfaf.translation.engines.graph_engine import GraphEngine

    if not isinstance(network, Seq2Seq):
        raise UserError("pass a Seq2Seq, such as the .student of an AttentionForcingModel")
    tokenizers = Tokenizers(*given)
    if not tokenizers.vocabularies.fit(network.architecture):
        raise UserError(
            "the tokenizers and the network differ in their vocabulary sizes; "
            "build it as Seq2Seq(tokenizers.source.size, tokenizers.target.size)"
        )
    config = config or describing(network, tokenizers, Config())
    vocabularies = tokenizers.vocabularies.in_languages(languages_of(config.text))
    # A user's network already reads the direction that it was taken from, or one of its own.
    directions, text = vocabularies.source.directions, config.text
    is_open = directions and directions.are_mixed and not vocabularies.source.whole
    if directions and not (is_open or (text.source_language and text.target_language)):
        vocabularies = pinned(vocabularies)
    if vocabularies != tokenizers.vocabularies:
        tokenizers = Tokenizers.of(vocabularies)
    return GraphEngine(TextGraph(network, tokenizers, config.forcing)), config


def _unless_joined(target: str | Hypothesis | DetailedHypothesis) -> str | Hypothesis:
    """Returns a hypothesis without details, or its text if its ids are of several searches."""
    if not isinstance(target, Hypothesis | DetailedHypothesis):
        return target
    is_joined = END_ID in target.ids[:-1]
    return target.text if is_joined else Hypothesis(target.text, target.score, target.ids)
