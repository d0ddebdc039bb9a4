"""mBART-50."""

from typing import Any

from tfaf.conversion.importing.bart import Bart, fairseq_ids
from tfaf.conversion.importing.family import Languages, Text
from tfaf.conversion.importing.sources import Repository
from tfaf.conversion.importing.subwords import added_tokens, read_subwords
from tfaf.errors import UserError

# In the order of their ids, which mBART's files do not state.
_LANGUAGES = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL
    hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN
    th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI
"""


class MBart(Bart):
    tokenizer_class: str = ""

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"norm_place": "before"}

    def text(self, repository: Repository, languages: Languages) -> Text:
        stated = repository.read_json("tokenizer_config.json").get("tokenizer_class")
        model = read_subwords(repository, "sentencepiece.bpe.model")
        ids, tokens = fairseq_ids(model), {code: code for code in _LANGUAGES.split()}
        ids |= {token: row for row, token in enumerate([*tokens, "<mask>"], len(ids))}
        is_first_mbart = (stated or self.tokenizer_class).startswith("MBartTokenizer")
        if len(ids) > self.vocab_size or is_first_mbart:
            raise UserError(
                f"{repository.name} is not an mBART-50; the first mBART, which reads the language "
                "after the source, cannot be imported"
            )
        return self.multilingual_text(model, ids, added_tokens(repository), tokens, languages)
