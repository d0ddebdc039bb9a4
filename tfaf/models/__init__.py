"""The two Keras models, and their update. They see tensors only."""

from tfaf.models.attention_forcing import AttentionForcingModel
from tfaf.models.optimizers import Muon
from tfaf.models.seq2seq import Seq2Seq

__all__ = ["AttentionForcingModel", "Muon", "Seq2Seq"]
