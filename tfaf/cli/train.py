"""Train a model, or resume its training."""

import shlex

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config import Config
from tfaf.config.search_options import PLAIN
from tfaf.storage.names import StoredModel, find_model
from tfaf.storage.run import RunDirectory
from tfaf.text.readers.lines import chunks
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.splits import find_extra_tests, find_held_out, find_taught_text


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values)
    common.define_text(values, "run_dir", "Give the folder for this run.")
    common.define_text(values, "teacher", "A trained model that stands in for pretraining.")
    common.define_text(
        values,
        "init_from",
        "A model to fine-tune, named as for --model. The run takes its weights, architecture and "
        "tokenizers.",
    )


def run(values: flags.FlagValues) -> None:
    run_dir = common.required(values, "run_dir")
    plan = plan_run(run_dir, values.config, values.set, values.teacher, values.init_from)
    config = plan.config
    import_tensorflow_quietly(names_gpu=False)  # Training names all of its devices.
    from tfaf.training.run import carry_out

    outcome = carry_out(plan)
    if not outcome.is_chief:
        return
    if outcome.trained:
        _print_scores(config, plan.run)
    else:
        print(
            f"{run_dir} is already finished. To extend it, set train.epochs above those it has had."
        )
    folder = shlex.quote(run_dir)
    scored = "" if find_held_out(config, plan.run.path) else " --source=FILE --reference=FILE"
    print(
        "\nNext:\n"
        f"  tfaf translate --model={folder}\n"
        f"  tfaf evaluate --model={folder}{scored}\n"
        f"  tfaf export --model={folder} --output_dir=export\n"
        f"  tensorboard --logdir={folder}/tensorboard"
    )


def _print_scores(config: Config, run: RunDirectory) -> None:
    from tfaf.evaluation.bleu import Scorer
    from tfaf.translation.translator import Translator

    splits = {**find_held_out(config, run.path), **find_extra_tests(config)}
    held_out = {name: split.held_out() for name, split in splits.items()}
    scorers = {name: Scorer(config, text) for name, text in held_out.items()}
    shown = next(iter(splits.values()), None) or find_taught_text(config, run.path, True)
    pairs = next(chunks((p for p in shown.pairs() if all(p) and len(p[0]) <= 200), 3), [])
    kept = find_model(run.path)
    models = _models_to_score(config, run, kept)
    for name, label in models.items():
        translate = Translator.load(name).translate
        scores = []
        for split, text in held_out.items():
            found, scorer = translate(text.sources, **PLAIN), scorers[split]
            scores.append(f"{split} BLEU {scorer.bleu(found):.2f} chrF {scorer.chrf(found):.2f}")
        print(f"{label:<30}{'   '.join(scores) or 'not scored: set data.dev'}")
        if name == str(kept):
            translations = translate([source for source, _ in pairs], **PLAIN)
    if scorers:
        scorer = next(iter(scorers.values()))
        print(f"{'Tokenised BLEU' if scorer.tokenised else 'BLEU'} signature: {scorer.signature}")
    if len(models) > 1:
        print(f"{run.path} stands for {kept}, the {models[str(kept)]}.")
    for (source, reference), translation in zip(pairs, translations, strict=True):
        print(f"\nsource:      {source}\nreference:   {reference}\ntranslation: {translation}")


def _models_to_score(config: Config, run: RunDirectory, kept: StoredModel) -> dict[str, str]:
    """Returns labels by model name for the teacher, the student and the run's kept model."""
    phases, models = run.phases(), {}
    if "pretrain" in phases:
        pretrained = "pretrain" in run.trained_phases()
        which = config.train.teacher_checkpoint if pretrained and "main" in phases else "best"
        models[f"{run.path}:pretrain:{which}"] = f"teacher ({'tf' if pretrained else 'given'})"
    if "main" in phases:
        models[f"{run.path}:main:best"] = f"student ({config.train.method})"
    models.setdefault(str(kept), "best pretraining epoch (tf)")
    return models
