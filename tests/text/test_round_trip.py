"""A model that has learnt its pairs perfectly gives their references back, through both doors."""

import functools
import random
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.round_trip import Graph, through_python
from tests.helpers import learnt_vocabularies


class Language(NamedTuple):
    words: str
    end: str = "."
    digits: str = "0123456789"
    space: str = " "
    has_capitals: bool = True


ENGLISH = Language("the cat sees a fish near this house today")
LANGUAGES = {
    "French": Language("le chat voit un poisson près de l'étang aujourd'hui"),
    "Wixarika": Language("m+k+ 'uka p+t+a ki 'aix+ pa'ane ts+k+ ha", has_capitals=False),
    "Marathi": Language("गावात पुस्तके आहेत त्यांना घरे हवी आम्ही", " |", "०१२३४५६७८९"),
    "Arabic": Language("وصل سمير أمس توقف المطر أين المحطة", digits="٠١٢٣٤٥٦٧٨٩"),
    "Amharic": Language("ዝናቡ ቆመ ልጆቹ ወጡ እናቱ ምሳ ብላ", "፡፡"),
    "Cherokee": Language("ᎤᏂᏣᏘᏃ ᎤᎾᏛᎦᏅ ᏄᏍᏛ ᎠᎴ ᎯᎠ ᎨᏒᎩ ᎡᎶᎯ"),
    "Chinese": Language("猫 看见 一条 鱼 房子 今天", "。", space=""),
}
MARKUP = ["[6]", "[1]", "[1002]", "{name}", "%1$s", "https://a.org/b", "@me", "$HOME", "a@b.org"]


def random_pair(generator, language):
    """Returns a sentence and its translation, which has its names, numbers and markup reversed."""
    name = "".join(generator.choice("bdklmnt") + generator.choice("aeiou") for _ in range(4))
    copied = [name.title(), str(generator.randrange(10, 9999)), *generator.sample(MARKUP, 2)]
    copied = generator.sample(copied, generator.randrange(len(copied) + 1))
    sentences = []
    for own, order in ((ENGLISH, copied), (language, copied[::-1])):
        words = generator.choices(own.words.split(), k=len(copied) + 2)
        text = words[0]
        for word, each in zip(words[1:], [*order, ""], strict=True):
            if each.isdigit():
                each = each.translate(str.maketrans("0123456789", own.digits))
            each = each.lower() if each.isalpha() and not own.has_capitals else each
            text += f" {each} {word}" if each else own.space + word
        sentences.append((text[0].upper() if own.has_capitals else text[0]) + text[1:] + own.end)
    return tuple(sentences)


@functools.cache
def doors(name, step):
    generator = random.Random(0)
    pairs = [random_pair(generator, LANGUAGES[name])[::step] for _ in range(300)]
    vocabularies = learnt_vocabularies(pairs)
    return functools.partial(through_python, vocabularies), Graph(vocabularies).translate


@pytest.mark.parametrize(
    ("name", "step"), [*((name, 1) for name in LANGUAGES), ("French", -1), ("Marathi", -1)]
)
@settings(max_examples=10)
@given(st.randoms(use_true_random=False))
def test_the_reference_comes_back(name, step, generator):
    pairs = [random_pair(generator, LANGUAGES[name])[::step] for _ in range(5)]
    for translate in doors(name, step):
        assert translate(pairs) == [target for _, target in pairs]
