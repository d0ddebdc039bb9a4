"""From a published model to a stored run."""

import logging
import os
import re
from pathlib import Path

import numpy as np
import pydantic

from tfaf.config import Config, flatten, load_config, override
from tfaf.config.loading import Overrides
from tfaf.conversion.importing.family import Family, Languages, Text
from tfaf.conversion.importing.m2m100 import M2M100
from tfaf.conversion.importing.marian import Marian
from tfaf.conversion.importing.mbart import MBart
from tfaf.conversion.importing.sources import CONFIG, Repository
from tfaf.conversion.importing.t5 import MT5, T5
from tfaf.conversion.importing.tensors import Tensors
from tfaf.errors import UserError
from tfaf.models.for_text import architecture_for
from tfaf.models.restoring import check_shapes
from tfaf.storage.checkpoints import Arrays, Weights
from tfaf.storage.run import Provenance
from tfaf.storage.storing import require_empty, store_model
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.vocabularies import Vocabularies

logger = logging.getLogger(__name__)

FAMILIES: dict[str, type[Family]] = {
    "marian": Marian,
    "m2m_100": M2M100,
    "mbart": MBart,
    "t5": T5,
    "mt5": MT5,
}
_ENCODER, _DECODER = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
_SHARED, _HEAD = "shared.weight", "lm_head.weight"
# Stored sinusoids, and tensors that early T5 and M2M100 files have but never read.
_NEEDLESS = re.compile(
    r"final_logits_bias|.*\.embed_positions\..*|.*\.EncDecAttention\.relative_attention_bias\.weight"
)


def import_model(
    name: str | os.PathLike[str],
    run_dir: str | os.PathLike[str],
    overrides: Overrides = (),
    *,
    source_language: str | None = None,
    target_language: str | None = None,
    revision: str | None = None,
) -> Path:
    """Stores a published model as a run, and returns the run's folder.

    Args:
        name: The model's name on Hugging Face, such as `Helsinki-NLP/opus-mt-en-fr`, or its folder.
        run_dir: A new or empty folder.
        overrides: Settings as `load_config` takes them. The network's own cannot change.
        source_language, target_language: The default direction, if the model has several.
        revision: A branch, a tag or a commit on Hugging Face.
    """
    require_empty(run_dir)
    repository = Repository(os.fspath(name), revision)
    family = family_of(repository)
    settings = {"type": "transformer", "embedding_init": "unit_normal", **family.settings()}
    # The languages are checked before the weights are downloaded.
    text = family.text(repository, Languages(source_language, target_language))
    arrays = convert(repository.name, family, Tensors(repository), text)
    settings["tie_embeddings"] = "decoder/output_kernel" not in arrays
    of_model = {
        "model": settings,
        "text.shared_vocab": "decoder/embedding" not in arrays,
        "text.vocab_size": max(len(text.source.rows), len(text.target.rows)),
        "text.source_language": text.languages.source,
        "text.target_language": text.languages.target,
        "search.beam_size": 1,
    }
    published = override(load_config("finetune"), of_model)
    config = _with_prefix(override(published, overrides), text.prefixes)
    _require_same_network(published, config)
    source = text.source.vocabulary.knowing(text.source.vocabulary.spelling)
    # A prefix of the user's own takes the place of the model's tasks.
    prefix = config.text.source_prefix
    has_own_prefix = prefix and text.prefixes and text.prefixes != (prefix,)
    source.directions = None if has_own_prefix else text.directions
    tokenizers = Tokenizers.of(Vocabularies(source, text.target.vocabulary))
    weights = Weights(architecture_for(config, tokenizers), arrays)
    try:
        check_shapes(*weights)
    except ValueError:
        raise UserError(f"the weights of {repository.name} do not fit its {CONFIG}") from None
    base_model = repository.name if repository.commit else None  # A folder's name is a local path.
    provenance = Provenance(base_model=base_model, licence=repository.licence())
    return store_model(run_dir, weights, tokenizers, config, _origin(repository), provenance)


def family_of(repository: Repository) -> Family:
    name, fields = repository.name, repository.read_json(CONFIG, required=True)
    if (kind := fields.get("model_type")) not in FAMILIES:
        raise UserError(
            f"{name} is a model of type {kind}; only Marian (OPUS-MT), M2M100, NLLB, mBART-50, T5 "
            "and mT5 can be imported"
        )
    if fields.get("quantization_config"):
        raise UserError(f"{name} is quantized; import the model's original weights")
    try:
        return FAMILIES[kind].model_validate({k: v for k, v in fields.items() if v is not None})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0]
        if problem["type"] == "missing":
            raise UserError(f"the {CONFIG} of {name} lacks {key}; get it again") from None
        raise UserError(
            f"{name} has {key}={problem['input']}, which our Transformer lacks"
        ) from None


def convert(name: str, family: Family, tensors: Tensors, text: Text) -> Arrays:
    try:
        arrays = _tables(family, tensors, text)
        arrays |= {key: np.ascontiguousarray(each) for key, each in family.layers(tensors, text)}
    except IndexError:
        raise UserError(f"the tokenizer of {name} has more tokens than its weights") from None
    if unread := sorted(key for key in tensors.unread if not _NEEDLESS.fullmatch(key)):
        raise UserError(
            f"{name} has the tensor {unread[0]}, for which its {CONFIG} has no place; "
            "name a plain translation model, with any adapter merged"
        )
    return arrays


def _tables(family: Family, tensors: Tensors, text: Text) -> Arrays:
    """Returns the embeddings and the output kernel. Equal tables are stored once.

    Where the config ties the tables, a file may still hold stale copies, which are not used.
    """
    tied, shared = [_HEAD] * family.tie_word_embeddings, family.share_encoder_decoder_embeddings
    # transformers 5 calls every T5 tied, and only the scale of its output tells whether it is.
    can_tie = family.settings()["tie_embeddings"]
    original = [_SHARED] if tied and can_tie and shared else []
    source_names = [*original, _ENCODER, *[_SHARED, _DECODER, *tied] * shared]
    target_names = [*original, _DECODER, *[_SHARED, _ENCODER] * shared, *tied]
    source = tensors.read(*source_names)[text.source.rows]
    target = tensors.read(*target_names)[text.target.rows]
    arrays = {"encoder/embedding": source}
    has_same_tokens = text.source.vocabulary.tokens == text.target.vocabulary.tokens
    if has_same_tokens and np.array_equal(source, target):
        target = source
    else:
        arrays["decoder/embedding"] = target
    head = target if tied and _HEAD not in tensors else tensors.read(_HEAD)[text.target.rows]
    if tied and can_tie and not np.array_equal(head, target):
        logger.warning(
            f"{_HEAD} differs from the embeddings that {CONFIG} ties it to, so it is left out. "
            "If it is the right one, set tie_word_embeddings to false there, and import again."
        )
        head = target
    if not (can_tie and np.array_equal(head, target)):
        arrays["decoder/output_kernel"] = np.multiply(head.T, family.output_scale, order="C")
    return arrays


def _with_prefix(config: Config, prefixes: tuple[str, ...]) -> Config:
    if config.text.source_prefix or not prefixes:
        return config
    if len(prefixes) == 1:
        return override(config, {"text.source_prefix": prefixes[0]})
    logger.warning(
        "This model picks its language by a prefix, and was given none. To choose, give "
        "--target_language now or later, or --set=text.source_prefix= with one of: %s.",
        ", ".join(map(repr, prefixes)),
    )
    return config


def _require_same_network(published: Config, chosen: Config) -> None:
    own, given = (
        flatten(each.model_dump(include={"model", "text"})) for each in (published, chosen)
    )
    for key in own.keys() - {"model.dropout", "text.source_prefix"}:
        if own[key] != given[key]:
            raise UserError(f"the imported model has {key}={own[key]}, which cannot be set")


def _origin(repository: Repository) -> str:
    commit = f" at commit {repository.commit}" if repository.commit else ""
    if not (licence := repository.licence()):
        return f"imported from {repository.name}{commit}"
    terms = ", which forbids commercial use" if "-nc" in licence else ""
    return f"imported from {repository.name}{commit}, under the licence {licence}{terms}"
