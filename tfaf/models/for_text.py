"""The network that a run's settings describe, for its vocabularies."""

from typing import Any

from tfaf.config import Config
from tfaf.text.vocabulary.directed import leading_ids, shared_leading_ids
from tfaf.text.vocabulary.pair import Tokenizers


def architecture_for(config: Config, tokenizers: Tokenizers) -> dict[str, Any]:
    """Returns the arguments of `Seq2Seq` for these settings and tokenizers."""
    vocabularies = tokenizers.vocabularies
    directions = vocabularies.source.directions
    if directions and directions.are_mixed:
        prefix, start = shared_leading_ids(vocabularies)
    else:
        prefix, start = leading_ids(vocabularies, config.text.source_prefix)
    return {
        "source_vocab_size": tokenizers.source.size,
        "target_vocab_size": tokenizers.target.size,
        "shared_embedding": config.text.shared_vocab,
        "source_prefix_ids": prefix,
        "target_start_ids": start if config.model.type == "transformer" else [],
        **config.model.model_dump(),
    }
