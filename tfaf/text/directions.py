"""The directions of a model that has several, and the tokens that tell it which one is wanted."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, Self

import pydantic

from tfaf.config.text import TextConfig
from tfaf.errors import UserError
from tfaf.text.markup.names import Names
from tfaf.text.readers.languages import UNDETERMINED, Languages, find_language
from tfaf.text.spelling import Spelling

# A tag is a token that no text is read as, and that no search writes.
TAG = re.compile(r"⟦\S+⟧")
SYNTHETIC_TAG = "⟦synthetic⟧"  # Opens a back-translated source (Caswell et al. 2019).
_MOST_LISTED = 12

Group = tuple[tuple[str, ...], tuple[str, ...]]  # Source languages, and target languages.


def tag_for(code: str) -> str:
    return f"⟦{code}⟧"


class LanguageEntry(
    pydantic.BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"
):
    """Holds how a model is told of one language, and how it spells it."""

    as_source: tuple[str, ...] = ()  # Tokens that open a source in this language.
    as_target: tuple[str, ...] = ()  # Tokens that open a source to translate into it.
    decoder_start: tuple[str, ...] = ()  # Tokens that the decoder reads before it writes it.
    prefix: str = ""  # Text that asks for it, as T5 reads it.
    spelling: Spelling | None = None
    subwords: dict[str, bytes] = {}  # By side: its own SentencePiece model, if it was added later.


class Directions(pydantic.BaseModel, frozen=True):
    """Holds a model's languages by their codes, and the directions between them."""

    languages: dict[str, LanguageEntry] = {}
    # In each group, every source language is translated into every other target language.
    groups: tuple[Group, ...] = ()
    trained: tuple[Languages, ...] = ()  # Those of its last training text.
    names: dict[str, Names] = {}  # By direction, such as `es-hch`.
    added: tuple[str, ...] = ()  # Tokens that belong only to languages with their own subwords.

    @property
    def pairs(self) -> list[Languages]:
        """Returns every direction, with those of the last training text first."""
        return list(_all_pairs(self.trained, self.groups))

    @property
    def are_mixed(self) -> bool:
        """Tells whether training has several directions, so that each pair must name its own."""
        return len(self.trained) > 1

    @property
    def has_prefixes(self) -> bool:
        return any(entry.prefix for entry in self.languages.values())

    def of(self, code: str | None) -> LanguageEntry:
        return self.languages[code or UNDETERMINED]

    @property
    def tags(self) -> list[str]:
        entries = self.languages.values()
        tokens = (t for e in entries for t in (*e.as_source, *e.as_target, *e.decoder_start))
        return list(dict.fromkeys(filter(TAG.fullmatch, tokens)))

    def with_language(self, code: str | None, **changes: Any) -> Self:
        """Returns a copy in which a language, which may be new, has these fields."""
        entry = self.languages.get(str(code), LanguageEntry()).model_copy(update=changes)
        return self.model_copy(update={"languages": self.languages | {str(code): entry}})

    def trained_on(self, trained: Sequence[Languages], prefix: str) -> Self:
        """Returns a copy with these directions too, and a tag for each language that needs one.

        A new language is named in the place where the model's other languages are. `prefix` is the
        run's source prefix.
        """
        entries = self.languages.values()
        names_sources = any(each.as_source for each in entries)
        start = next((each.decoder_start[:-1] for each in entries if each.decoder_start), None)
        directions = self
        for source, target in trained:
            read, written = (
                directions.languages.get(str(e), LanguageEntry()) for e in (source, target)
            )
            tag = (tag_for(str(source)),) if names_sources else ()
            directions = directions.with_language(source, as_source=read.as_source or tag)
            tag = (tag_for(str(target)),)
            if not (written.as_target or written.decoder_start or written.prefix):
                place = {"as_target": tag} if start is None else {"decoder_start": start + tag}
                directions = directions.with_language(target, **place)
            if len(trained) == 1 or not written.prefix:
                directions = directions.with_language(target, prefix=prefix)
        new = [((str(source),), (str(target),)) for source, target in trained]
        groups = tuple(dict.fromkeys([*self.groups, *new]))
        return directions.model_copy(update={"groups": groups, "trained": tuple(trained)})

    def chosen(self, text: TextConfig, asked: Languages) -> TextConfig:
        """Returns the text settings of the `asked` direction. Those of `text` are the default."""
        usual = Languages(text.source_language, text.target_language)
        if not any([*asked, *usual]) and self.has_prefixes and not self.trained:
            return text  # The user types the prefix of each line.
        return self.text_for(text, choose_direction(self.pairs, asked, usual))

    def text_for(self, text: TextConfig, direction: Languages) -> TextConfig:
        """Returns the text settings of one of the directions."""
        prefix = self.of(direction.target).prefix if self.has_prefixes else text.source_prefix
        source, target = direction
        changes = {"source_language": source, "target_language": target, "source_prefix": prefix}
        return text.model_copy(update=changes)


def choose_direction(
    pairs: Sequence[Languages],
    asked: Languages,
    usual: Languages,
    means: str = "--source_language and --target_language",
) -> Languages:
    """Returns the one direction that has the `asked` languages. `usual` ones settle what is open.

    A refusal names the `means` of choosing.
    """
    fitting = list(pairs)
    for side, code in enumerate(asked):
        known = list(dict.fromkeys(pair[side] or UNDETERMINED for pair in fitting))
        if code and known != [UNDETERMINED]:
            found = find_language(code, known)
            fitting = [pair for pair in fitting if pair[side] in found]
    if not fitting:
        wanted = " ".join(
            f"{word} {code}" for word, code in zip(("from", "into"), asked, strict=True) if code
        )
        raise UserError(f"this model does not translate {wanted}; it has {_listed(pairs)}")
    for side, code in enumerate(usual):
        fitting = [pair for pair in fitting if pair[side] == code] or fitting
    if len(fitting) > 1:
        raise UserError(f"choose a direction with {means}: {_listed(fitting)}")
    return fitting[0]


@functools.lru_cache(maxsize=4)  # NLLB has 40,000.
def _all_pairs(trained: tuple[Languages, ...], groups: tuple[Group, ...]) -> tuple[Languages, ...]:
    every = (pair for group in groups for pair in itertools.product(*group))
    others = (Languages(*pair) for pair in every if pair[0] != pair[1])
    return tuple(dict.fromkeys([*trained, *others]))


def _listed(pairs: Sequence[Languages]) -> str:
    if len(pairs) <= _MOST_LISTED:
        return ", ".join(f"{source} → {target}" for source, target in pairs)
    sides = (sorted(set(map(str, side))) for side in zip(*pairs, strict=True))
    sources, targets = map(", ".join, sides)
    return f"directions from {sources} into {'the same' if targets == sources else targets}"
