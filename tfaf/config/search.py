"""Settings for translating."""

from tfaf.config.section import Section, setting


class SearchConfig(Section):
    beam_size: int = setting(1, "Hypotheses kept at each step; 1 is greedy search.", ge=1)
    length_penalty: float = setting(
        1.0, "Beams are ranked by score / ((5 + length) / 6) ** length_penalty.", ge=0
    )
    replace_unknown: bool = setting(False, "Replace `<unk>` by the most attended source word.")
