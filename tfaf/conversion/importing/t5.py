"""T5 and mT5."""

from typing import Any, Literal

import pydantic

from tfaf.conversion.importing.family import Family, Languages, NamedArrays, Text
from tfaf.conversion.importing.sources import Repository
from tfaf.conversion.importing.subwords import (
    add_words,
    added_tokens,
    choose_language,
    read_subwords,
    renumbered,
)
from tfaf.conversion.importing.tensors import Tensors
from tfaf.errors import UserError
from tfaf.text.directions import Directions, LanguageEntry

_ATTENTION_KERNELS = {"q": "query", "k": "key", "v": "value", "o": "output"}


class T5(Family):
    d_model: int = 512
    d_kv: int = 64
    d_ff: int = 2048
    num_layers: int = 6
    num_decoder_layers: int | None = None
    num_heads: int = 8
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    dropout_rate: float = 0.1
    layer_norm_epsilon: float = pydantic.Field(1e-6, ge=1e-6, le=1e-6)
    feed_forward_proj: Literal["relu", "gated-gelu"] = "relu"
    scale_decoder_outputs: bool | None = None  # Before transformers 5, tying implied it.
    pad_token_id: int = 0
    eos_token_id: int = 1
    decoder_start_token_id: int = 0
    task_specific_params: dict[str, dict[str, Any]] = pydantic.Field({})

    @property
    def output_scale(self) -> float:
        scales = self.scale_decoder_outputs
        return self.d_model**-0.5 if (self.tie_word_embeddings if scales is None else scales) else 1

    def settings(self) -> dict[str, Any]:
        return {
            "embedding_size": self.d_model,
            "encoder_layers": self.num_layers,
            "decoder_layers": self.num_decoder_layers or self.num_layers,
            "heads": self.num_heads,
            "head_size": self.d_kv,
            "feed_forward_size": self.d_ff,
            "feed_forward": self.feed_forward_proj.replace("-", "_"),
            "position_buckets": self.relative_attention_num_buckets,
            "max_distance": self.relative_attention_max_distance,
            "tie_embeddings": self.output_scale != 1,  # Ours scales a tied table of variance 1.
            "dropout": self.dropout_rate,
        }

    def text(self, repository: Repository, languages: Languages) -> Text:
        """Reads the tokenizer, without rows that no subword has, such as pretraining sentinels."""
        languages, prefixes = self._tasks(languages)
        model = read_subwords(repository, "spiece.model")
        ids = {piece.piece: index for index, piece in enumerate(model.pieces)}
        unknown = next(ids[each.piece] for each in model.pieces if each.type == each.UNKNOWN)
        controls = self.pad_token_id, unknown, self.decoder_start_token_id, self.eos_token_id
        side = renumbered(model, add_words(model, ids, added_tokens(repository)), controls)
        return Text(side, side, languages, prefixes, self._directions())

    def layers(self, tensors: Tensors, text: Text) -> NamedArrays:
        for stack in ("encoder", "decoder"):
            bias = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            yield f"{stack}/position_bias/table", tensors.read(bias)
            yield f"{stack}/final_norm/scale", tensors.read(f"{stack}.final_layer_norm.weight")
            for number in range(self.settings()[f"{stack}_layers"]):
                for name, array in self._block(tensors, stack, number):
                    yield f"{stack}/blocks/{number}/{name}", array

    def _block(self, tensors: Tensors, stack: str, number: int) -> NamedArrays:
        gated = self.feed_forward_proj != "relu"
        inputs = {"wi_0": "gate", "wi_1": "input"} if gated else {"wi": "input"}
        sublayers = [("self_attention", "SelfAttention", _ATTENTION_KERNELS)]
        if stack == "decoder":
            sublayers.append(("cross_attention", "EncDecAttention", _ATTENTION_KERNELS))
        sublayers.append(("feed_forward", "DenseReluDense", {**inputs, "wo": "output"}))
        for place, (ours, theirs, kernels) in enumerate(sublayers):
            start = f"{stack}.block.{number}.layer.{place}"
            yield f"{ours}/norm/scale", tensors.read(f"{start}.layer_norm.weight")
            for short, kernel in kernels.items():
                # T5 does not divide its scores by the root of the head's size, and we do.
                scale = self.d_kv**0.5 if kernel == "query" else 1.0
                weight = tensors.read(f"{start}.{theirs}.{short}.weight")
                yield f"{ours}/{kernel}_kernel", weight.T * scale

    def _prefixes(self) -> dict[Languages, str]:
        """Returns the prefix of each task such as `translation_en_to_fr`, by its direction."""
        return {
            Languages(*name.removeprefix("translation_").partition("_to_")[::2]): task["prefix"]
            for name, task in self.task_specific_params.items()
            if "translation" in name and "prefix" in task
        }

    def _directions(self) -> Directions | None:
        """Returns the tasks as directions, if each has a target language of its own."""
        tasks = self._prefixes()
        if not 1 < len(tasks) == len({each.target for each in tasks if all(each)}):
            return None
        entries = {str(each.source): LanguageEntry() for each in tasks}
        entries |= {str(each.target): LanguageEntry(prefix=own) for each, own in tasks.items()}
        groups = tuple(((str(source),), (str(target),)) for source, target in tasks)
        return Directions(languages=entries, groups=groups)

    def _tasks(self, languages: Languages) -> tuple[Languages, tuple[str, ...]]:
        """Returns the languages and the prefixes of the tasks that match `languages`."""
        tasks = self._prefixes()
        if any(languages) and not tasks:
            raise UserError(
                "this model lists no languages; leave them out, and give any prefix that it "
                "expects with --set=text.source_prefix=TEXT"
            )
        for index, side in enumerate(Languages._fields):
            if languages[index]:
                choose_language(side, languages[index], sorted({t[index] or "" for t in tasks}))
                tasks = {task: p for task, p in tasks.items() if task[index] == languages[index]}
        if len(tasks) == 1 and any(languages):
            (languages,) = tasks
        return languages, tuple(tasks.values())


class MT5(T5):
    d_ff: int = 1024
    num_layers: int = 8
    num_heads: int = 6
    feed_forward_proj: Literal["relu", "gated-gelu"] = "gated-gelu"

    @property
    def output_scale(self) -> float:
        return 1.0
