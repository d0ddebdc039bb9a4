"""A small synthetic English-French corpus.

It has gender and number agreement, adjectives on either side of the noun, object pronouns that
move before the verb, and free choices of word and order. Those choices make a generated
translation part from its reference now and then, so that both passes get selected.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

Pair = tuple[str, str]
T = TypeVar("T")

SIZES = {"train": 4000, "dev": 200, "test": 200}


class Noun(NamedTuple):
    english: str
    french: tuple[str, ...]
    feminine: bool


def _nouns(feminine: bool, entries: str) -> list[Noun]:
    pairs = (entry.split("=") for entry in entries.split())
    return [Noun(english, tuple(french.split("/")), feminine) for english, french in pairs]


_BEINGS = [
    *_nouns(False, "dog=chien cat=chat boy=garçon doctor=médecin/docteur baker=boulanger"),
    *_nouns(False, "king=roi brother=frère farmer=fermier/paysan rabbit=lapin"),
    *_nouns(True, "girl=fille queen=reine sister=sœur cow=vache goat=chèvre turtle=tortue"),
]
_THINGS = [
    *_nouns(False, "book=livre bike=vélo garden=jardin basket=panier train=train ball=ballon"),
    *_nouns(True, "car=voiture house=maison apple=pomme table=table flower=fleur key=clé"),
    *_nouns(True, "door=porte window=fenêtre street=rue chair=chaise"),
]
# English, masculine, feminine, and whether French puts it before the noun.
_ADJECTIVES = [
    ("small", "petit", "petite", True),
    ("big", "grand", "grande", True),
    ("pretty", "joli", "jolie", True),
    ("black", "noir", "noire", False),
    ("green", "vert", "verte", False),
    ("white", "blanc", "blanche", False),
    ("blue", "bleu", "bleue", False),
    ("heavy", "lourd", "lourde", False),
    ("strange", "étrange", "étrange", False),
]
# English, and French stems of regular -er verbs.
_VERBS = [
    ("find", ("trouv",)),
    ("draw", ("dessin",)),
    ("show", ("montr",)),
    ("keep", ("gard",)),
    ("hate", ("détest",)),
    ("notice", ("remarqu",)),
    ("seek", ("cherch", "recherch")),
    ("film", ("film",)),
]
_TIMES = [
    ("today", "aujourd'hui"),
    ("this morning", "ce matin"),
    ("in summer", "en été"),
    ("at night", "la nuit"),
    ("every day", "chaque jour"),
    ("at Christmas", "à Noël"),
]


class _Grammar:
    def __init__(self, seed: int) -> None:
        # Only `random()` is promised to give the same numbers in every Python version.
        self._random = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def noun_phrase(self, nouns: Sequence[Noun], plural: bool) -> Pair:
        noun, ending = self.pick(nouns), "s" * plural
        english, french = noun.english + ending, self.pick(noun.french) + ending
        if self.chance(0.6):
            adjective, masculine, feminine, before = self.pick(_ADJECTIVES)
            agreed = (feminine if noun.feminine else masculine) + ending
            english = f"{adjective} {english}"
            french = f"{agreed} {french}" if before else f"{french} {agreed}"
        determiner, *forms = self.pick(
            [("the", "le", "la", "les"), ("my", "mon", "ma", "mes"), ("this", "ce", "cette", "ces")]
        )
        determiner = "these" if plural and determiner == "this" else determiner
        return f"{determiner} {english}", f"{forms[2 if plural else noun.feminine]} {french}"

    def sentence(self) -> Pair:
        plural, negated = self.chance(0.35), self.chance(0.25)
        subject, sujet = self.noun_phrase(_BEINGS, plural)
        verb, stems = self.pick(_VERBS)
        verbe = self.pick(stems) + ("ent" if plural else "e")
        if self.chance(0.2):
            thing, pronom = self.pick([("them", "les"), ("us", "nous"), ("me", "me")])
            verbe, chose = f"{pronom} {verbe}", ""
        else:
            thing, chose = self.noun_phrase(_THINGS + _BEINGS, self.chance(0.35))
        if negated:
            verb, verbe = f"{'do' if plural else 'does'} not {verb}", f"ne {verbe} pas"
        elif not plural:
            verb += "s"
        english, french = f"{subject} {verb} {thing}", f"{sujet} {verbe} {chose}".strip()
        if self.chance(0.5):
            time, temps = self.pick(_TIMES)
            english = f"{english} {time}"
            french = f"{temps}, {french}" if self.chance(0.35) else f"{french} {temps}"
        return f"{english[0].upper()}{english[1:]}.", f"{french[0].upper()}{french[1:]}."


def demo_corpus(seed: int = 1) -> dict[str, list[Pair]]:
    """Generates the train, dev and test splits, which share no source sentence."""
    grammar = _Grammar(seed)
    translations: dict[str, str] = {}
    while len(translations) < sum(SIZES.values()):
        translations.setdefault(*grammar.sentence())
    pairs = iter(translations.items())
    return {split: [next(pairs) for _ in range(size)] for split, size in SIZES.items()}
