"""Makes a run directory ready to train in. Nothing in it changes until every check has passed."""

import collections
import dataclasses
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from tfaf.data.directions import directions_of
from tfaf.data.encoded import EncodedCorpus, encode_corpus, first_difference
from tfaf.data.parallel import joined
from tfaf.data.vocabularies import make_vocabularies
from tfaf.errors import UserError
from tfaf.files import name_for_tensorflow, written_aside
from tfaf.storage.formats import FORMAT
from tfaf.storage.metrics_log import MetricsLog
from tfaf.storage.migrations import LINKS, completed_fingerprints
from tfaf.storage.run import Provenance, Role, RunDirectory, RunManifest
from tfaf.text.preparation import Preparation
from tfaf.text.readers.languages import languages_of
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.training.planning.given import check_teachers_prefix
from tfaf.training.planning.inputs import Inputs, raw_reference_fingerprint
from tfaf.training.planning.phases import Phase
from tfaf.training.planning.plan import RunPlan
from tfaf.training.planning.settings import CHANGE_IT_BACK, require_same_settings
from tfaf.training.planning.splits import find_split, record_selection

_ENCODED_FROM = "encoded-from.json"


def prepare_run(inputs: Inputs) -> None:
    """Begins or resumes a run. Each part appears whole or not at all, so a retry is safe."""
    plan, run = inputs.plan, inputs.plan.run
    name_for_tensorflow(run.tensorboard)
    if plan.resumes:
        _resume(plan, inputs)
    else:
        _begin(plan, inputs)
    # Without pretraining of its own, a fine-tune's first weights are its teacher.
    if plan.role is Role.INIT_FROM and not plan.phases.pretrain.epochs and not run.phases():
        run.checkpoints("pretrain").save_given(run.initial.weights("latest"))


def _begin(plan: RunPlan, inputs: Inputs) -> None:
    run, config = plan.run, plan.config
    _require_checkpoints(run, plan.phases)
    # Without the back-translations, every seed learns the same vocabularies, as ensembles need.
    text = joined([corpus for corpus in inputs.text.corpora() if not corpus.is_synthetic])
    given = inputs.given and inputs.given.fitted_to(plan, text)
    name = plan.model.full_name() if plan.model else None
    teacher, init_from = (name, None) if plan.role is Role.TEACHER else (None, name)
    tokenizers = given.tokenizers if given else Tokenizers.of(make_vocabularies(config, text))
    inputs.check_lengths(tokenizers)
    with written_aside(run.cache) as cache:
        _encode(inputs, tokenizers, cache / run.encoded_pairs.name)
        for folder in (run.initial.folder.parent, run.vocabulary, run.cache, run.tensorboard):
            shutil.rmtree(folder, ignore_errors=True)
        run.rewards_path.unlink(missing_ok=True)
        manifest = RunManifest(inputs.fingerprints, plan.preset, teacher, init_from)
        run.describe(
            config, dataclasses.replace(manifest, provenance=_provenance(inputs).model_dump())
        )
    record_selection(config, run.path, resumes=False)
    with written_aside(run.vocabulary) as aside:
        tokenizers.save(aside)
    if given:
        (run.checkpoints("pretrain") if teacher else run.initial).save_given(given.weights)


def _provenance(inputs: Inputs) -> Provenance:
    plan, pairs, synthetic = inputs.plan, collections.Counter[str](), 0
    is_mixed = bool(directions_of(plan.config))
    for corpus in inputs.text.corpora():
        count = sum(map(all, corpus.pairs()))
        if corpus.is_synthetic:
            synthetic += count
        else:
            pairs[str(corpus.direction if is_mixed else languages_of(plan.config.text))] += count
    parent = plan.model.provenance() if plan.model else Provenance()
    return parent.model_copy(update={"pairs": dict(pairs), "synthetic_pairs": synthetic})


def _resume(plan: RunPlan, inputs: Inputs) -> None:
    run, config, remaining = plan.run, plan.config, plan.remaining()
    stored = run.config()
    trained = [phase for phase in plan.phases if phase.name in run.trained_phases()]
    require_same_settings(run, config, trained)
    _require_same_inputs(inputs, trained)
    _require_checkpoints(run, remaining)
    pretraining = run.checkpoints("pretrain")
    needs_pretraining = remaining and trained and (stored.train.pretrain_epochs or plan.role)
    if needs_pretraining and not pretraining.exist():
        raise UserError(
            f"cannot resume {run.path}: it started from {pretraining.folder}, which is gone; "
            f"restore it, or pass --init_from={run.path} with a new --run_dir"
        )
    tokenizers = load_tokenizers(run.vocabulary, config.text)
    if remaining and plan.role is Role.TEACHER:
        check_teachers_prefix(plan, plan.given or {}, tokenizers)
    inputs.check_lengths(tokenizers)
    if remaining and not _is_encoded(inputs, run.encoded_pairs):
        with written_aside(run.encoded_pairs) as aside:
            _encode(inputs, tokenizers, aside)
            shutil.rmtree(run.encoded_pairs, ignore_errors=True)
    record_selection(config, run.path, resumes=True)
    if remaining:  # They were fitted to weights that are about to change.
        run.rewards_path.unlink(missing_ok=True)
    if remaining or config != stored:  # A finished run that is only looked at keeps its format.
        run.describe(config, dataclasses.replace(run.manifest(), fingerprints=inputs.fingerprints))


def _require_same_inputs(inputs: Inputs, trained: list[Phase]) -> None:
    run, now, stored = inputs.plan.run, inputs.fingerprints, inputs.plan.run.config()

    def first_raw_reference() -> str:
        dev = find_split(stored, "dev")
        assert dev
        return raw_reference_fingerprint([dev.held_out()])

    first = completed_fingerprints(
        run.fingerprints(), now, stored, first_raw_reference, inputs.text
    )
    unread = set() if any(phase.reads_links for phase in trained) else {LINKS}
    for name in sorted({*first, *now} - unread, key=lambda name: (name != "data.train", name)):
        if first.get(name) != now.get(name):
            is_flag = name in list(Role)
            remedy = "leave the flag out, or choose a new --run_dir" if is_flag else CHANGE_IT_BACK
            where = _changed_pair(inputs) if name == "data.train" else ""
            raise UserError(
                f"cannot resume {run.path}: {name} is not what it started with{where}; {remedy}"
            )


def _changed_pair(inputs: Inputs) -> str:
    """Names the first pair that has been edited or is now read differently, if the cache tells."""
    run, config = inputs.plan.run, inputs.plan.config
    if not EncodedCorpus.is_whole(run.encoded_pairs):
        return ""
    vocabularies = load_vocabularies(run.vocabulary, config.text)
    corpus = EncodedCorpus(run.encoded_pairs)
    preparation = Preparation.for_training(vocabularies, config.data.protect)
    data = config.data
    found = first_difference(inputs.text, preparation, data.max_length, corpus, data.split_long)
    if not found:
        return ""
    own, line, (source, target) = found
    return f', from pair {line:,} of {own} on, which is now read as "{source}" → "{target}"'


def _require_checkpoints(run: RunDirectory, phases: Sequence[Phase]) -> None:
    """Refuses to train a phase over again whose files were deleted."""
    for phase in phases:
        checkpoints = run.checkpoints(phase.name)
        if checkpoints.progress().step and not checkpoints.can_resume():
            raise UserError(
                f"cannot resume {run.path}: {checkpoints.folder} has weights but no state file; "
                f"to train further, pass --init_from={run.path} with a new --run_dir"
            )
        if not checkpoints.exist() and _was_saved(run, phase.name):
            raise UserError(
                f"cannot resume {run.path}: {checkpoints.folder} has lost its checkpoints; restore "
                f"them, choose a new --run_dir, or move {run.metrics_path.name} away to start over"
            )


def _was_saved(run: RunDirectory, phase: str) -> bool:
    """Tells whether the log goes on past the moment of the phase's first checkpoint."""
    log = MetricsLog(run.metrics_path)
    if not (rows := [row for row, _ in log.rows_of(phase)]):
        return False
    if phase == "pretrain" and any(log.rows_of("main")):
        return True
    return bool(rows[-1]["epoch"] > 1 or rows[-1]["step"] > run.config().train.checkpoint_steps)


def _encode(inputs: Inputs, tokenizers: Tokenizers, folder: Path) -> None:
    data = inputs.plan.config.data
    preparation = Preparation.for_training(tokenizers.vocabularies, data.protect)
    encode_corpus(inputs.text, preparation, data.max_length, folder, data.split_long)
    (folder / _ENCODED_FROM).write_bytes(_encoded_from(inputs))


def _is_encoded(inputs: Inputs, folder: Path) -> bool:
    record = folder / _ENCODED_FROM
    is_current = record.exists() and record.read_bytes() == _encoded_from(inputs)
    return is_current and EncodedCorpus.is_whole(folder)


def _encoded_from(inputs: Inputs) -> bytes:
    sources = {
        "format": FORMAT,
        "text": inputs.fingerprints["data.train"],
        "links": inputs.links_fingerprint,
        "max_length": inputs.plan.config.data.max_length,
    }
    return json.dumps(sources).encode()
