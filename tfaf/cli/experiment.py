"""Compare attention forcing with teacher forcing over several seeds."""

from pathlib import Path

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.experiment.plan import plan_arms


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values)
    common.define_text(values, "run_dir", "Give the folder for the runs and the report.")


def run(values: flags.FlagValues) -> None:
    config, folder = common.chosen_config(values), Path(common.required(values, "run_dir"))
    arms = plan_arms(config)
    import_tensorflow_quietly()
    from tfaf.experiment.runner import run_experiment

    report = run_experiment(config, arms, folder)
    print(report.read_text("utf-8"))
    print(f"The report and its figures are in {report}")
