"""The settings that go with a network outside its run."""

import tensorflow as tf

from tfaf.config import Config
from tfaf.config.data import DataConfig
from tfaf.config.model import ModelConfig
from tfaf.config.search import SearchConfig
from tfaf.config.search_options import SearchOptions
from tfaf.config.text import TextConfig
from tfaf.models import Seq2Seq
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer


def describing(network: Seq2Seq, tokenizers: Tokenizers, config: Config) -> Config:
    """Returns `config` with the model and text settings that these objects really have."""
    architecture, source = network.architecture, tokenizers.source
    prefix = tf.ragged.constant(
        [architecture["source_prefix_ids"][len(source.vocabulary.opening) :]], tf.int32
    )
    text = {
        **config.text.model_dump(),
        "tokenizer": "whitespace" if isinstance(source, WhitespaceTokenizer) else "sentencepiece",
        "lowercase": source.lowercase,
        "carry_names": source.vocabulary.names is not None,
        "shared_vocab": architecture["shared_embedding"],
        "source_prefix": config.text.source_prefix or source.decode(prefix).numpy()[0].decode(),
    }
    model = ModelConfig.of_architecture(architecture)
    return config.model_copy(update={"text": TextConfig(**text), "model": model})


def portable(config: Config, options: SearchOptions) -> Config:
    """Returns the settings with an export's own search, and without local paths."""
    data = DataConfig(**config.data.model_dump(include={"corpus", "max_length", "encoding"}))
    text = config.text.model_copy(update={"source_vocab": None, "target_vocab": None})
    search = SearchConfig(**options.model_dump(include=set(SearchConfig.model_fields)))
    return config.model_copy(update={"data": data, "text": text, "search": search})
