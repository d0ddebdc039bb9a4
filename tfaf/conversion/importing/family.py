"""What the import needs to know of each family of models."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pydantic

from tfaf.conversion.importing.sources import Repository
from tfaf.conversion.importing.subwords import Side
from tfaf.conversion.importing.tensors import Tensors
from tfaf.text.directions import Directions
from tfaf.text.readers.languages import Languages as Languages

NamedArrays = Iterator[tuple[str, np.ndarray]]


class Text(NamedTuple):
    source: Side
    target: Side
    languages: Languages
    prefixes: tuple[str, ...] = ()  # The source prefixes among which a user may still choose.
    directions: Directions | None = None  # If the model has several.


class Family(pydantic.BaseModel):
    """Holds the fields of `config.json`, with the defaults of transformers.

    A literal lists the values that our Transformer supports.
    """

    tie_word_embeddings: bool = True
    share_encoder_decoder_embeddings: bool = True

    @property
    def output_scale(self) -> float:
        """Returns the factor between the decoder's last states and the output layer."""
        return 1.0

    def settings(self) -> dict[str, Any]:
        """Returns the `model.*` settings, apart from what only the tensors tell."""
        raise NotImplementedError

    def text(self, repository: Repository, languages: Languages) -> Text:
        raise NotImplementedError

    def layers(self, tensors: Tensors, text: Text) -> NamedArrays:
        """Yields all arrays but the embeddings and the output kernel, under our names."""
        raise NotImplementedError
