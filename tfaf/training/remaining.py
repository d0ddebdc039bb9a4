"""What is left of a run to train, and whether that can be done without destroying anything."""

from tfaf.config import Config
from tfaf.errors import UserError
from tfaf.storage.recovery import logged_steps
from tfaf.storage.run import PHASES, RunDirectory
from tfaf.storage.starting import INIT_FROM, TEACHER
from tfaf.training.loop import is_finished


def remaining_phases(run: RunDirectory, config: Config) -> list[str]:
    """Pretraining ends for good once the main phase has started from it."""
    has_teacher = TEACHER in run.fingerprints() or "main" in run.phases()
    return [
        phase
        for phase in (["main"] if has_teacher else PHASES)
        if not is_finished(config, phase, run.checkpoints(phase).progress())
    ]


def require_resumable(run: RunDirectory, phases: list[str]) -> None:
    """Refuses to train a phase over again whose files were deleted."""
    for phase in phases:
        checkpoints = run.checkpoints(phase)
        if checkpoints.progress().step and not checkpoints.can_resume():
            raise UserError(
                f"cannot resume {run.path}: {checkpoints.folder} has weights but no state file; "
                f"to train further, pass {INIT_FROM}={run.path} with a new --run_dir"
            )
        if not checkpoints.exist() and _was_saved(run, phase):
            raise UserError(
                f"cannot resume {run.path}: {checkpoints.folder} has lost its checkpoints; restore "
                f"them, choose a new --run_dir, or move {run.metrics_path.name} away to start over"
            )
    if not (phases and run.trained_phases()):
        return
    fingerprints, pretraining = run.fingerprints(), run.checkpoints("pretrain")
    had_teacher = run.config().train.pretrain_epochs or {TEACHER, INIT_FROM} & set(fingerprints)
    needed = [pretraining] if had_teacher else []
    if "pretrain" in phases and INIT_FROM in fingerprints:
        needed.append(run.initial)
    for checkpoints in needed:
        if not checkpoints.exist():
            raise UserError(
                f"cannot resume {run.path}: it started from {checkpoints.folder}, which is gone; "
                f"restore it, or pass {INIT_FROM}={run.path} with a new --run_dir"
            )


def _was_saved(run: RunDirectory, phase: str) -> bool:
    """Whether the log goes on past the moment of the phase's first checkpoint."""
    rows = list(logged_steps(run.metrics_path, phase))
    if not rows:
        return False
    if phase == "pretrain" and any(logged_steps(run.metrics_path, "main")):
        return True
    return rows[-1].epoch > 1 or rows[-1].step > run.config().train.checkpoint_steps
