"""Learns a SentencePiece model."""

import collections
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable

import regex
import sentencepiece

from tfaf.config.text import TextConfig
from tfaf.data.bare_text import even_sample
from tfaf.errors import UserError
from tfaf.text.markup.names import MARKS
from tfaf.text.readers.lines import MAX_LINE_CHARACTERS
from tfaf.text.tokens import CONTROL_NAMES, END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tfaf.text.vocabulary.vocabularies import (
    WORD_START,
    SubwordVocabulary,
    fold_case,
)

SUBWORD_SAMPLE = 200_000  # Sentences to learn subwords from; the trainer holds them in memory.
_FIXED_PIECES = len(CONTROL_NAMES) + 256  # The control tokens and the bytes.
_ENOUGH_PIECES = 512  # From this size on, a vocabulary leaves rare characters to the bytes.
_EDGE = "\x01"  # No piece reaches across it.


def learn_subwords(sentences: Iterable[str], text: TextConfig, letters: str) -> SubwordVocabulary:
    """Learns pieces that stay within a run of letters, or of other characters.

    The trainer's own rule goes by scripts, and would cut words at a letter such as ʻ or `+`.
    """
    letter = rf"\pL\pM{re.escape(letters)}"
    edge = regex.compile(rf"(?<=[{letter}])(?=[^ {letter}])|(?<=[^ {letter}])(?=[{letter}])")
    sample = [
        edge.sub(_EDGE, e)
        for e in fold_case(even_sample(sentences, SUBWORD_SAMPLE), text.lowercase)
    ]
    has_marks = text.carry_names and text.vocab_size >= _ENOUGH_PIECES
    marks = [*MARKS, *(WORD_START + mark for mark in MARKS)] if has_marks else []
    try:
        try:
            model = _train_sentencepiece(sample, text.vocab_size, marks)
        except RuntimeError as error:
            if "required_chars" not in str(error) or text.vocab_size < _ENOUGH_PIECES:
                raise
            # More characters than pieces, as in Chinese. The trainer's own coverage stops at 98%,
            # so hide the rare ones from it, and leave a quarter of the room for longer pieces.
            room = (text.vocab_size - _FIXED_PIECES - len(marks)) * 3 // 4
            rare = ranked(collections.Counter(itertools.chain.from_iterable(sample)))[room:]
            hidden = dict.fromkeys(map(ord, rare), " ")
            visible = [sentence.translate(hidden) for sentence in sample]
            model = _train_sentencepiece(visible, text.vocab_size, marks)
    except RuntimeError as error:
        remedy = " ".join(str(error).split())
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", remedy):
            remedy = f"raise it to {min(int(needed[1]), _ENOUGH_PIECES)} or more"
        raise UserError(
            f"cannot learn text.vocab_size={text.vocab_size} subwords; {remedy}"
        ) from None
    return SubwordVocabulary(model, text.lowercase)


def ranked(counts: collections.Counter[str], min_count: int = 1) -> list[str]:
    frequent = (entry for entry, count in counts.items() if count >= min_count)
    return sorted(frequent, key=lambda entry: (-counts[entry], entry))


def _train_sentencepiece(sample: list[str], vocab_size: int, whole_pieces: list[str]) -> bytes:
    model = io.BytesIO()
    sentencepiece.set_min_log_level(2)
    # One idle rule. The default, NFKC, would rewrite ² and ﬁ, and with no rule at all
    # tensorflow-text prints a notice at every load that no setting silences.
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=[("\t", " ")],
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sample),
        model_writer=model,
        model_type="bpe",
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        byte_fallback=True,
        split_by_unicode_script=False,
        pretokenization_delimiter=_EDGE,
        user_defined_symbols=whole_pieces,
        character_coverage=0.9999,
        required_chars=_accented_letters(sample) if vocab_size >= _ENOUGH_PIECES else "",
        normalizer=normalizer,
        max_sentence_length=4 * MAX_LINE_CHARACTERS,
        pad_id=PAD_ID,
        unk_id=UNKNOWN_ID,
        bos_id=START_ID,
        eos_id=END_ID,
    )
    return model.getvalue()


def _accented_letters(sample: list[str]) -> str:
    """Returns the letters with accents. Even a rare one must not make its word a foreign name."""
    letters = (each for each in set().union(*sample) if each.isalpha())
    return "".join(sorted(e for e in letters if unicodedata.decomposition(e)[:1].isalnum()))
