"""Reads a published tokenizer, and orders its tokens so that our four control tokens come first."""

import base64
import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor, set_min_log_level
from sentencepiece.sentencepiece_model_pb2 import ModelProto, NormalizerSpec, TrainerSpec

from tfaf.conversion.importing.sources import Repository
from tfaf.errors import UserError
from tfaf.text.tokens import BYTE_TOKEN, CONTROL_NAMES, UNKNOWN_ID
from tfaf.text.vocabulary.rewriting import Rewrite
from tfaf.text.vocabulary.vocabularies import (
    WORD_START,
    MappedVocabulary,
    SubwordVocabulary,
    TokenList,
    parse_model,
)

_Piece = ModelProto.SentencePiece
_FOR_PRETRAINING = re.compile(r"<mask>|<extra_id_\d+>")


class Side(NamedTuple):
    vocabulary: SubwordVocabulary
    rows: list[int]  # For each of its ids, the row of the published table.


def read_subwords(repository: Repository, name: str) -> ModelProto:
    """Reads a SentencePiece model, or `tokenizer.json`, which transformers 5 may save alone."""
    path = repository.folder / name
    try:
        if path.is_file():
            model = parse_model(path.read_bytes())
        elif converted := repository.read_json("tokenizer.json"):
            path, model = path.with_name("tokenizer.json"), _from_json(converted)
        else:
            raise UserError(f"{path} is missing; copy it from the model's first publisher")
        if not model.HasField("normalizer_spec"):  # A cut file lacks this last field.
            raise DecodeError
        SentencePieceProcessor(model_proto=model.SerializeToString())
    except (DecodeError, RuntimeError, ValueError, KeyError, TypeError):
        raise UserError(f"{path} is cut, damaged or not SentencePiece's; get it again") from None
    return model


def added_tokens(repository: Repository) -> dict[str, int]:
    """Returns the added tokens' ids, from the three places in which transformers has kept them."""
    converted = repository.read_json("tokenizer.json").get("added_tokens", [])
    listed = repository.read_json("tokenizer_config.json").get("added_tokens_decoder", {})
    return {
        **{token["content"]: token["id"] for token in converted},
        **{token["content"]: int(index) for index, token in listed.items()},
        **repository.read_json("added_tokens.json"),
    }


def add_words(
    model: ModelProto, ids: Mapping[str, int], added: Mapping[str, int]
) -> dict[str, int]:
    """Teaches `model` the added tokens that are text, and returns `ids` with their pieces.

    transformers cuts the text at an added token, and what follows starts a word. SentencePiece
    gives the same ids once a normalisation rule puts spaces around the token.
    """
    known = {*ids, *CONTROL_NAMES}
    words = [word for word in added if word not in known and not _FOR_PRETRAINING.fullmatch(word)]
    pieces = {WORD_START + word.replace(" ", WORD_START): word for word in words}
    if not pieces:
        return dict(ids)
    if clash := next((word for piece, word in pieces.items() if piece in ids), None):
        raise UserError(
            f"the added token {clash!r} is also a word of the vocabulary, so it cannot be imported"
        )
    set_min_log_level(2)
    spec, rules = model.normalizer_spec, {}
    if spec.precompiled_charsmap:
        rules = dict(SentencePieceNormalizer(model_proto=model.SerializeToString()).Decompile())
    rules |= {word: f" {word} " for word in pieces.values()}
    compiled = SentencePieceNormalizer(norm_map=list(rules.items())).serialized_normalizer_spec()
    spec.precompiled_charsmap = NormalizerSpec.FromString(compiled).precompiled_charsmap
    model.pieces.extend(_Piece(piece=piece, type=_Piece.USER_DEFINED) for piece in pieces)
    return {**ids, **{piece: added[word] for piece, word in pieces.items()}}


def renumbered(model: ModelProto, ids: Mapping[str, int], controls: Sequence[int]) -> Side:
    """Reorders a model with SentencePiece's ids. `controls` are the rows of our control tokens."""
    others = [
        p for p in model.pieces if ids[p.piece] not in controls and p.piece not in CONTROL_NAMES
    ]
    ours = ModelProto(trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec)
    for index, name in enumerate(CONTROL_NAMES):
        ours.pieces.add(piece=name, type=_Piece.UNKNOWN if index == UNKNOWN_ID else _Piece.CONTROL)
    ours.pieces.extend(others)
    spec = ours.trainer_spec
    spec.pad_id, spec.unk_id, spec.bos_id, spec.eos_id = range(len(CONTROL_NAMES))
    spec.pad_piece, spec.unk_piece, spec.bos_piece, spec.eos_piece = CONTROL_NAMES
    rows = [*controls, *(ids[piece.piece] for piece in others)]
    return Side(SubwordVocabulary(ours.SerializeToString()), rows)


def mapped(
    model: ModelProto,
    ids: Mapping[str, int],
    size: int,
    reserved: Collection[str],
    opening: Sequence[int],
    rewrites: Sequence[Rewrite] = (),
) -> Side:
    """Maps a model that lists its ids. Every row is kept, so that probabilities stay the same.

    The network reads the rows of `opening` first. A missing `<s>` copies the row of `<pad>`.
    """
    if missing := {"<pad>", "<unk>", "</s>"} - ids.keys():
        raise UserError(f"the model's vocabulary lacks {min(missing)}; get it again")
    controls = [ids.get(name, ids["<pad>"]) for name in CONTROL_NAMES]
    named = {row: token for token, row in ids.items()}
    others = [row for row in range(max(size, max(named) + 1)) if row not in controls]
    unnamed = {row: f"<unused_{row}>" for row in others if row not in named}
    named |= unnamed
    listed = TokenList(
        tokens=[*CONTROL_NAMES, *(named[row] for row in others)],
        reserved=[*reserved, *unnamed.values()],
        opening=[named[row] for row in opening],
        rewrites=list(rewrites),
    )
    return Side(MappedVocabulary(model.SerializeToString(), listed), [*controls, *others])


def choose_language(side: str, code: str | None, codes: Collection[str]) -> str:
    """Returns `code` if the model has it. None stands for a model's only language."""
    if code is None or code in codes:
        return code or next(iter(codes))

    def likeness(known: str) -> tuple[bool, float]:
        given, known = code.lower(), known.lower()
        return given[:2] == known[:2], difflib.SequenceMatcher(None, given, known).ratio()

    nearest = ", ".join(sorted(codes, key=likeness, reverse=True)[:5])
    raise UserError(f"this model has no {side} language {code}; its nearest codes are {nearest}")


def _from_json(converted: dict[str, Any]) -> ModelProto:
    """Undoes transformers' conversion of a SentencePiece model."""
    entries, model = converted["model"]["vocab"], ModelProto()
    if converted["model"]["type"] == "BPE":  # Its ids are in the order of merging.
        model.trainer_spec.model_type = TrainerSpec.BPE
        entries = [(piece, -rank) for rank, piece in enumerate(sorted(entries, key=entries.get))]
    kinds = {
        each["content"]: _Piece.CONTROL for each in converted["added_tokens"] if each["special"]
    }
    kinds["<unk>"] = _Piece.UNKNOWN
    for piece, score in entries:
        if BYTE_TOKEN.fullmatch(piece):
            kinds[piece], model.trainer_spec.byte_fallback = _Piece.BYTE, True
        model.pieces.add(piece=piece, score=score, type=kinds.get(piece, _Piece.NORMAL))
    normalizer = converted["normalizer"] or {}
    steps = normalizer.get("normalizers", [normalizer])
    rules = (step.get("precompiled_charsmap") or "" for step in steps)
    model.normalizer_spec.precompiled_charsmap = base64.b64decode("".join(rules))
    return model
