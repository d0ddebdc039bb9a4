"""How to search, checked before any model is loaded."""

from typing import Any, NamedTuple, Self

import pydantic

from tfaf.config.search import MAX_HYPOTHESES, SearchConfig
from tfaf.config.section import Seed, setting
from tfaf.errors import UserError

DEFAULT_BATCH_SIZE = 64
LENGTH_FACTOR, LENGTH_MARGIN = 3, 9  # A translation's most tokens, from those of its source.
REPAIR_BEAM = 4  # A greedy translation that fails the check is searched again with this beam.
# The keywords of the plain search, whose scores can be compared with the literature.
PLAIN: dict[str, Any] = {"split_sentences": False, "repair": False}


class Rewards(NamedTuple):
    """Holds what training fits on the dev set: what a beam adds to a rank, and what is copied."""

    ratio: float = 1.0  # A translation's expected tokens for each source token.
    length: float = 0.0  # For each token up to the expected length.
    coverage: float = 0.0  # For each source token that it has attended to in full.
    repetition: float = 0.0  # Taken off for each pair of tokens that it has written before.
    opposite: float = 0.0  # Times the source's score, given the hypothesis, in the other direction.
    # A language may borrow more than its training text shows, so these unseen words are copied.
    copies_names: bool = False  # Those with a capital
    copies_words: bool = False  # All


class SearchOptions(SearchConfig):
    n_best: int = setting(
        1,
        "Hypotheses for each line: the best beams, or that many samples.",
        ge=1,
        le=MAX_HYPOTHESES,
    )
    max_output_length: int | None = setting(
        None, "End a translation after this many tokens.", ge=1, lt=2**31 - 1
    )
    sample: bool = setting(False, "Draw each token at random.")
    temperature: float = setting(1.0, "Divides the logits when sampling.", ge=1e-6, le=1e6)
    top_k: int | None = setting(None, "Sample from this many best tokens only.", ge=1, lt=2**31)
    top_p: float | None = setting(
        None, "Sample from the fewest tokens that hold this much probability.", gt=0, le=1
    )
    seed: Seed = setting(1, "With a line's number, decides its samples.")
    protect: bool = setting(
        True, "Keep tags, placeholders, addresses and signs, and handle capitals."
    )
    rewards: Rewards | None = setting(None, "What a beam search adds to its ranks.")

    @property
    def plain(self) -> bool:
        """Tells whether the model reads each line whole, and nothing is repaired."""
        return not (self.split_sentences or self.repair)

    @property
    def steps_in(self) -> bool:
        """Tells whether unspellable text is carried, and a wrong currency is put right."""
        return self.protect and not self.plain

    @property
    def repairs(self) -> bool:
        """Tells whether faulty translations are repaired. Samples stay the model's own draws."""
        return self.repair and not self.sample

    @property
    def kind(self) -> str:
        """Names the search for a signature: `plain`, `split`, `repair` or `split+repair`."""
        steps = {"split": self.split_sentences, "repair": self.repairs}
        return "+".join(name for name, is_on in steps.items() if is_on) or "plain"

    @classmethod
    def resolve(cls, stored: SearchConfig, **given: Any) -> Self:
        """Returns the stored settings, overridden by each given option that is not None."""
        given = {key: value for key, value in given.items() if value is not None}
        inherited = stored.model_dump() | ({"beam_size": 1} if given.get("sample") else {})
        try:
            options = cls(**{**inherited, **given})
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] == "extra_forbidden":
                raise UserError(f"unknown search option {problem['loc'][0]}") from None
            wanted = problem["msg"].replace("Input", "it")
            raise UserError(f"{problem['loc'][0]} cannot be {problem['input']}; {wanted}") from None
        if options.sample and options.beam_size > 1:
            raise UserError("sampling follows one hypothesis; drop --beam_size or --sample")
        if not options.sample and (unused := {"temperature", "top_k", "top_p"} & set(given)):
            raise UserError(f"--{min(unused)} applies to sampling; add --sample")
        if not options.sample and options.n_best > options.beam_size:
            raise UserError(
                f"--n_best={options.n_best} needs as many beams; add --beam_size={options.n_best}"
            )
        return options

    def rank(self, score: float, length: int) -> float:
        """Returns the length-penalised score that orders beams. `length` counts the end token."""
        return float(score / ((5 + length) / 6) ** self.length_penalty)
