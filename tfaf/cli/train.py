"""Train a model, or resume its training."""

import shlex
from pathlib import Path

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config import Config
from tfaf.storage.run import RunDirectory
from tfaf.text.corpus import find_held_out, find_training_text


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values)
    common.define_text(values, "run_dir", "Give the folder for this run.")
    common.define_text(values, "teacher", "A trained model that stands in for pretraining.")


def run(values: flags.FlagValues) -> None:
    config, run_dir = common.chosen_config(values), common.required(values, "run_dir")
    import_tensorflow_quietly()
    from tfaf.training.phases import train

    outcome = train(config, run_dir, values.teacher)
    if not outcome.is_chief:
        return
    if outcome.trained:
        _print_scores(config, outcome.run_dir)
    else:
        print(f"{run_dir} is already finished. To extend it, raise train.epochs.")
    folder = shlex.quote(run_dir)
    scored = "" if find_held_out(config) else " --source=FILE --reference=FILE"
    print(
        "\nNext:\n"
        f"  tfaf translate --model={folder} --beam_size=5\n"
        f"  tfaf evaluate --model={folder}{scored}\n"
        f"  tfaf export --model={folder} --output_dir=export\n"
        f"  tensorboard --logdir={folder}/tensorboard"
    )


def _print_scores(config: Config, run_dir: Path) -> None:
    from tfaf.evaluation.bleu import Scorer
    from tfaf.inference.translator import Translator
    from tfaf.text.vocabulary import chunks

    splits = find_held_out(config)
    held_out = {name: split.held_out() for name, split in splits.items()}
    labels = {"pretrain": "teacher (tf)", "main": f"student ({config.train.method})"}
    phases = RunDirectory(run_dir).phases()
    for phase in phases:
        taught = phase == "pretrain" and "main" in phases
        which = config.train.teacher_checkpoint if taught else "best"
        translator, scores = Translator.load(f"{run_dir}:{phase}:{which}"), []
        for name, text in held_out.items():
            scorer = Scorer(config, text)
            scores.append(f"{name} BLEU {scorer.bleu(translator.translate(text.sources)):.2f}")
        print(f"{labels[phase]:<30}{'   '.join(scores) or 'not scored: set data.dev'}")
    if held_out:
        print(f"{'Tokenised BLEU' if scorer.tokenised else 'BLEU'} signature: {scorer.signature}")
    shown = next(iter(splits.values()), None) or find_training_text(config)
    pairs = next(chunks((p for p in shown.pairs() if all(p) and len(p[0]) <= 200), 3), [])
    translations = translator.translate([source for source, _ in pairs])
    for (source, reference), translation in zip(pairs, translations, strict=True):
        print(f"\nsource:      {source}\nreference:   {reference}\ntranslation: {translation}")
