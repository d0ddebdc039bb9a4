"""Train a model, or resume its training."""

import itertools
import shlex

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.config import Config
from tfaf.config.search_options import PLAIN
from tfaf.storage.names import StoredModel, find_model
from tfaf.storage.run import RunDirectory
from tfaf.text.readers.lines import chunks
from tfaf.training.planning.languages import each_direction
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
    folder, (direction, first) = shlex.quote(run_dir), next(iter(each_direction(config).items()))
    model = f"--model={folder}"
    if all(direction):
        model += f" --source_language={direction.source} --target_language={direction.target}"
    scored = "" if find_held_out(first, plan.run.path) else " --source=FILE --reference=FILE"
    print(
        "\nNext:\n"
        f"  tfaf translate {model}\n"
        f"  tfaf evaluate {model}{scored}\n"
        f"  tfaf export {model} --output_dir=export\n"
        f"  tensorboard --logdir={folder}/tensorboard"
    )


def _print_scores(config: Config, run: RunDirectory) -> None:
    """Prints each model's scores in each direction, and a few translations of the first."""
    from tfaf.evaluation.bleu import Scorer
    from tfaf.translation.translator import Translator

    kept, directions = find_model(run.path), each_direction(config)
    splits = {
        direction: find_held_out(own, run.path) | find_extra_tests(own)
        for direction, own in directions.items()
    }
    models, scorer = _models_to_score(config, run, kept), None
    translators = {name: Translator.load(name) for name in models}
    rows = [(label, translators[name], PLAIN) for name, label in models.items()]
    if translators[str(kept)].fitted:
        rows.append(("with the default search", translators[str(kept)], {}))
    for (label, translator, search), direction in itertools.product(rows, directions):
        search_in_detail, scores = translator.in_direction(*direction).search_in_detail, []
        for split, text in splits[direction].items():
            held_out = text.held_out()
            # Unlike `translate`, this logs no warnings between the table's rows.
            found = [e.hypotheses[0].text for e in search_in_detail(held_out.sources, **search)]
            scorer = Scorer(directions[direction], held_out)
            scores.append(f"{split} BLEU {scorer.bleu(found):.2f} chrF {scorer.chrf(found):.2f}")
        label += f", {direction}" if all(direction) else ""
        width = 38 if all(direction) else 29
        print(f"{label:<{width}} {'   '.join(scores) or 'not scored: set data.dev'}")
    if scorer:
        print(f"{'Tokenised BLEU' if scorer.tokenised else 'BLEU'} signature: {scorer.signature}")
    if len(models) > 1:
        print(f"{run.path} stands for {kept}, the {models[str(kept)]}.")
    first = next(iter(directions))
    taught = find_taught_text(config, run.path, True)
    shown = next(iter(splits[first].values()), None) or taught.by_direction().get(first, taught)
    pairs = next(chunks((p for p in shown.pairs() if all(p) and len(p[0]) <= 200), 3), [])
    written = translators[str(kept)].in_direction(*first).translate([e[0] for e in pairs], **PLAIN)
    for (source, reference), own in zip(pairs, written, strict=True):
        print(f"\nsource:      {source}\nreference:   {reference}\ntranslation: {own}")


def _models_to_score(config: Config, run: RunDirectory, kept: StoredModel) -> dict[str, str]:
    """Returns labels by model name for the teacher, the student and the run's kept model."""
    phases, models = run.phases(), {}
    if phases == ["pretrain"]:
        return {str(kept): "model"}
    if "pretrain" in phases:
        pretrained = "pretrain" in run.trained_phases()
        which = config.train.teacher_checkpoint if pretrained and "main" in phases else "best"
        models[f"{run.path}:pretrain:{which}"] = f"teacher ({'tf' if pretrained else 'given'})"
    if "main" in phases:
        models[f"{run.path}:main:best"] = f"student ({config.train.method})"
    models.setdefault(str(kept), "best pretraining epoch (tf)")
    return models
