"""Renumbers a SentencePiece model, so that it starts with our four control tokens."""

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from tfaf.errors import UserError
from tfaf.tokens import CONTROL_NAMES, END_ID, PAD_ID, START_ID, UNKNOWN_ID


class Renumbered(NamedTuple):
    model: bytes
    old_ids: list[int]  # For each new id, the row of the published table that it takes.


def renumber(path: Path, pad_id: int, start_id: int, end_id: int) -> Renumbered:
    """T5 starts its decoder from the padding token, whose row our start token then copies."""
    try:
        published = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
        unknown_id = SentencePieceProcessor(model_proto=path.read_bytes()).unk_id()
    except FileNotFoundError:
        raise UserError(f"{path} is missing; copy it from the model's first publisher") from None
    except (DecodeError, RuntimeError):
        raise UserError(f"{path} is cut or damaged; get it again") from None
    controls = {PAD_ID: pad_id, UNKNOWN_ID: unknown_id, START_ID: start_id, END_ID: end_id}
    others = [
        index
        for index, piece in enumerate(published.pieces)
        if index not in controls.values() and piece.piece not in CONTROL_NAMES
    ]
    model = sentencepiece_model_pb2.ModelProto()
    model.CopyFrom(published)
    del model.pieces[:]
    kinds = model.SentencePiece
    for index, name in enumerate(CONTROL_NAMES):
        model.pieces.add(piece=name, type=kinds.UNKNOWN if index == UNKNOWN_ID else kinds.CONTROL)
    model.pieces.extend(published.pieces[index] for index in others)
    spec = model.trainer_spec
    spec.pad_id, spec.unk_id, spec.bos_id, spec.eos_id = controls
    spec.pad_piece, spec.unk_piece, spec.bos_piece, spec.eos_piece = CONTROL_NAMES
    return Renumbered(model.SerializeToString(), [*controls.values(), *others])
