"""Settings for translating."""

from tfaf.config.section import Section, setting

MAX_HYPOTHESES = 1000  # For one line: beams or samples.


class SearchConfig(Section):
    beam_size: int = setting(
        4, "Hypotheses kept at each step; 1 is greedy search.", ge=1, le=MAX_HYPOTHESES
    )
    length_penalty: float = setting(
        1.0, "Beams are ranked by score / ((5 + length) / 6) ** length_penalty.", ge=0, le=10
    )
    replace_unknown: bool = setting(False, "Replace `<unk>` by the most attended source word.")
    split_sentences: bool = setting(True, "Translate each sentence of a line by itself.")
    repair: bool = setting(True, "Translate a sentence again if it fails the check.")
