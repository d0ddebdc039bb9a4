"""Fetch and check the data, and print its statistics."""

import logging

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.text.corpus import find_held_out, find_training_text

logger = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values)


def run(values: flags.FlagValues) -> None:
    config = common.chosen_config(values)
    train = find_training_text(config)
    held_out = find_held_out(config)
    splits = {"train": train, **held_out}
    for text in splits.values():
        text.fingerprint()
    import_tensorflow_quietly()
    from tfaf.text.statistics import measure, overlap
    from tfaf.text.vocabulary import SIDES, make_tokenizers

    tokenizers, shared = make_tokenizers(config, train), overlap(train, held_out)
    print(f"vocabulary: {tokenizers.source.size:,} source and {tokenizers.target.size:,} target")
    for name, text in splits.items():
        statistics = measure(text, tokenizers, config.data.max_length)
        counts = statistics.counts
        print(f"\n{name}: {text}")
        if name == "train":
            print(f"  {counts}")
        else:
            sources, pairs = shared[name]
            print(f"  {counts.kept + counts.too_long:,} pairs")
            print(
                f"  also in the training text: {sources:,} sources, {pairs:,} with the same target"
            )
        for side, figures in zip(SIDES, statistics.sides, strict=True):
            print(
                f"  {side} tokens: mean {figures.mean_length:.1f}, 95% within {figures.length_95}, "
                f"longest {figures.max_length}; {figures.unknown_rate:.2%} unknown"
            )
        if statistics.slips_near:
            logger.warning(
                "In the %s set, lengths stop matching near line %s. The files may have slipped "
                "out of line there.",
                name,
                f"{statistics.slips_near:,}",
            )
