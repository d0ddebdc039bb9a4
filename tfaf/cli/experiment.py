"""Compare ways to train with teacher forcing, over several seeds."""

import shlex

from absl import flags

from tfaf.cli import common
from tfaf.cli.runtime import import_tensorflow_quietly
from tfaf.errors import UserError
from tfaf.experiment.arms import plan_arms, with_one_dev_set
from tfaf.experiment.folder import StudyFolder
from tfaf.storage.names import StoredModel, find_model
from tfaf.storage.run import Role
from tfaf.training.planning.settings import Parent, config_for, inherit


def define_flags(values: flags.FlagValues) -> None:
    common.define_config_flags(values)
    common.define_text(values, "run_dir", "Give the folder for the runs and the report.")
    common.define_text(values, "teacher", "A trained or imported model that all seeds start from.")


def run(values: flags.FlagValues) -> None:
    folder = StudyFolder(common.required(values, "run_dir"))
    teacher = _find_teacher(values.teacher, folder)
    config = config_for(folder.path, values.config, values.set, Role.TEACHER, teacher)
    config = with_one_dev_set(config)
    if teacher and config.student_is_copy:
        config = inherit(config, Parent.of(teacher, Role.INIT_FROM))
    arms = plan_arms(config, teacher_is_given=teacher is not None)
    import_tensorflow_quietly()
    from tfaf.experiment.runner import run_experiment

    given = [(name, values[name].value) for name in ("config", "run_dir", "teacher")]
    given += [("set", each) for each in values.set]
    command = shlex.join(["tfaf", "experiment", *(f"--{k}={value}" for k, value in given if value)])
    report = run_experiment(config, arms, folder.path, teacher, command)
    print(report.read_text("utf-8"))
    print(f"The report and its figures are in {report}")


def _find_teacher(name: str | None, folder: StudyFolder) -> StoredModel | None:
    """Finds the named teacher, or the study's own copy if that is unnamed or gone."""
    has_copy = folder.given_teacher.exists() and folder.begun_runs()
    copy = find_model(folder.given_teacher.path) if has_copy else None
    try:
        return find_model(name, prefer="pretrain") if name else copy
    except UserError:
        if copy:
            return copy
        raise
