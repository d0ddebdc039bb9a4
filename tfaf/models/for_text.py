"""The network that a run's settings describe, for its vocabularies."""

from typing import Any

from tfaf.config import Config
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import Tokenizers


def architecture_for(config: Config, tokenizers: Tokenizers) -> dict[str, Any]:
    """Returns the arguments of `Seq2Seq` for these settings and tokenizers."""
    source, target = tokenizers.vocabularies
    prefix = source.encode([clean(config.text.source_prefix)]).values.tolist()
    return {
        "source_vocab_size": tokenizers.source.size,
        "target_vocab_size": tokenizers.target.size,
        "shared_embedding": config.text.shared_vocab,
        "source_prefix_ids": [*source.opening, *prefix],
        "target_start_ids": list(target.opening) if config.model.type == "transformer" else [],
        **config.model.model_dump(),
    }
