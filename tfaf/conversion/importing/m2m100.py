"""M2M100, and NLLB, which has the same network and another tokenizer."""

import re
from typing import Any, Literal

from tfaf.conversion.importing.bart import Bart, fairseq_ids
from tfaf.conversion.importing.family import Languages, Text
from tfaf.conversion.importing.sources import Repository
from tfaf.conversion.importing.subwords import added_tokens, read_subwords
from tfaf.errors import UserError

# In the order of their ids, which M2M100's files do not state.
_LANGUAGES = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
    ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
    ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk
    ur uz vi wo xh yi yo zh zu
"""
_WMT21_LANGUAGES = "en ha is ja cs ru zh de"
_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")


class M2M100(Bart):
    activation_function: Literal["relu", "gelu", "swish", "silu"] = "relu"
    scale_embedding: bool = True

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "norm_place": "before",
            "positions": "fairseq_sinusoidal",
            "embedding_norm": False,
            "output_bias": False,
        }

    def text(self, repository: Repository, languages: Languages) -> Text:
        tokenizer, added = repository.read_json("tokenizer_config.json"), added_tokens(repository)
        model = read_subwords(repository, "sentencepiece.bpe.model")
        rows = {token: row for token, row in added.items() if _NLLB_CODE.fullmatch(token)}
        if not rows and "Nllb" not in tokenizer.get("tokenizer_class", ""):
            ids = repository.read_json("vocab.json", required=True)
            codes = _WMT21_LANGUAGES if tokenizer.get("language_codes") == "wmt21" else _LANGUAGES
            tokens = {code: f"__{code}__" for code in codes.split()}
            ids |= {token: row for row, token in enumerate(tokens.values(), len(ids))}
            return self.multilingual_text(model, ids, added, tokens, languages)
        if tokenizer.get("legacy_behaviour"):
            raise UserError(
                f"{repository.name} has legacy_behaviour, which puts the language after the "
                "source; only models that read it first can be imported"
            )
        if not rows:
            raise UserError(
                f"{repository.name} does not list its languages; copy tokenizer.json from the "
                "model's first publisher"
            )
        tokens = {code: code for code in rows}
        return self.multilingual_text(model, fairseq_ids(model) | rows, added, tokens, languages)
