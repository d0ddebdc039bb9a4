"""Make a small, fast student of a trained model, or resume that."""

import logging
import shlex
import time

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.conversion.fastest import fastest_translator
from tfaf.data.parallel import HeldOut
from tfaf.errors import UserError
from tfaf.evaluation.bleu import Scorer
from tfaf.storage.names import StoredModel, find_model
from tfaf.text.readers.languages import languages_of
from tfaf.training.planning.languages import each_direction
from tfaf.training.planning.plan import RunPlan, plan_run
from tfaf.training.planning.splits import find_held_out

logger = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values, "the settings stored in --run_dir, or else student")
    common.define_text(values, "run_dir", "Give the folder for the student's run.")
    common.define_text(values, "teacher", "The model that teaches, named as for --model.")


def run(values: flags.FlagValues) -> None:
    run_dir = common.required(values, "run_dir")
    plan = plan_run(run_dir, values.config, values.set, values.teacher, distills=True)
    import_tensorflow_quietly(names_gpu=False)  # Training names all of its devices.
    from tfaf.training.run import carry_out

    if not carry_out(plan).is_chief:
        return
    _compare(plan)
    folder, is_transformer = shlex.quote(run_dir), plan.config.model.type == "transformer"
    fastest = " --format=ctranslate2 --quantization=int8" if is_transformer else ""
    print(
        "\nNext:\n"
        f"  tfaf translate --model={folder}\n"
        f"  tfaf export --model={folder} --output_dir=export{fastest}"
    )


def _compare(plan: RunPlan) -> None:
    config = next(iter(each_direction(plan.config).values()))
    if not (splits := find_held_out(config, plan.run.path)):
        print("The student was not scored, since there is no dev or test set; set data.test.")
        return
    name, split = splits.popitem()
    text, data = split.held_out(), plan.config.data
    print(f"On the {len(text.sources):,} pairs of the {name} set, {split}:")
    if not (data.train or data.dev or data.test or data.corpus):
        print("The teacher wrote these references, so BLEU measures only agreement with it.")
    print(f"\n{'':<8}{'BLEU':>8}{'MB':>9}{'Sentences a second':>21}   Engine")
    for label, model in {"teacher": _teacher(plan), "student": f"{plan.run.path}:main"}.items():
        directed = find_model(model).in_direction(*languages_of(config.text))
        print(f"{label:<8}{_measured(plan, directed, text)}")


def _teacher(plan: RunPlan) -> str:
    if plan.model:
        return str(plan.model)
    try:
        return str(find_model(plan.run.manifest().teacher or ""))
    except UserError:
        logger.warning("The teacher is gone, so its row is of the copy with the student's tokens.")
        return f"{plan.run.path}:pretrain"


def _measured(plan: RunPlan, model: StoredModel, text: HeldOut) -> str:
    search = plan.config.search.model_dump(exclude={"replace_unknown"})
    with fastest_translator(model, plan.run.path) as (translator, engine, size):
        translator.translate(text.sources[:2], **search)  # The first search also traces.
        start = time.perf_counter()
        translations = translator.translate(text.sources, **search)
        rate = len(translations) / (time.perf_counter() - start)
    bleu = Scorer(plan.config, text).bleu(translations)
    return f"{bleu:>8.2f}{size / 1e6:>9.1f}{rate:>21.1f}   {engine}"
