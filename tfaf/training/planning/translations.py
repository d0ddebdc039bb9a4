"""Has a model translate text that a run is to train on, before the run begins."""

import contextlib
import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from tfaf.config.search import SearchConfig
from tfaf.config.search_options import PLAIN
from tfaf.conversion.fastest import fastest_translator
from tfaf.files import write_text
from tfaf.storage.loading import read_weights
from tfaf.storage.names import StoredModel
from tfaf.storage.run import Role, RunManifest
from tfaf.text.readers.lines import chunks, clean
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.training.planning.plan import RunPlan
from tfaf.training.planning.splits import TRANSLATIONS, sources_to_translate
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)

CHUNK = 1000  # Sentences between two saves.
_FAILURES = {"cut_off", "repeating", "empty"}


def translate_sources(plan: RunPlan) -> None:
    """Translates on from the last whole chunk, unless the teacher, search or text has changed."""
    assert plan.model
    run, config, teacher = plan.run, plan.config, plan.model
    sources = _short_enough(sources_to_translate(config), teacher, config.data.max_length)
    fingerprint = read_weights(teacher).fingerprint()
    manifest = RunManifest({Role.TEACHER: fingerprint}, plan.preset, teacher.full_name())
    run.describe(config, manifest)
    # Splitting and repairing are left out, so a run that began without them keeps its translations.
    search = config.search.model_dump_json(exclude=set(PLAIN))
    path = run.path / TRANSLATIONS
    open_translations(plan, path, [fingerprint, search, *sources])
    translate_on(teacher, sources, path, config.search)


def _short_enough(sources: Iterable[str], model: StoredModel, max_length: int) -> list[str]:
    vocabulary = load_vocabularies(model.vocabulary, model.config.text).source
    kept: list[str] = []
    for chunk in chunks(sources, CHUNK):
        kept += itertools.compress(chunk, vocabulary.encode(chunk).lengths <= max_length)
    return kept


def open_translations(plan: RunPlan, path: Path, origin: Iterable[str]) -> None:
    """Leaves at `path` only translations of this `origin`: the run's own, a sibling's, or none."""
    digest, digest_path = hashlib.sha256("\n".join(origin).encode()).hexdigest(), _digest_path(path)
    if _has_translations(path, digest):
        return
    path.unlink(missing_ok=True)
    write_text(digest_path, digest)
    others = (sibling / path.relative_to(plan.run.path) for sibling in plan.siblings)
    if found := next((other for other in others if _has_translations(other, digest)), None):
        shutil.copyfile(found, path)


def is_translated(path: Path, sources: list[str]) -> bool:
    return _keep_whole_chunks(path, len(sources)) == len(sources)


def translate_on(model: StoredModel, sources: list[str], path: Path, search: SearchConfig) -> None:
    """Appends each source and its translation to a table, from its last whole chunk on."""
    if (done := _keep_whole_chunks(path, len(sources))) == len(sources):
        return
    logger.info(f"{model} has {len(sources) - done:,} sentences to translate.")
    with contextlib.ExitStack() as stack:
        translator = stack.enter_context(fastest_translator(model, path.parent)).translator
        file = stack.enter_context(path.open("ab"))
        bar = tqdm(desc="translating", total=len(sources), initial=done, disable=None)
        stack.callback(bar.close)
        for chunk in chunks(sources[done:], CHUNK):
            file.write("".join(_rows(translator, chunk, search)).encode())
            file.flush()
            os.fsync(file.fileno())
            bar.update(len(chunk))


def _digest_path(path: Path) -> Path:
    return path.with_suffix(".sha256")


def _has_translations(path: Path, digest: str) -> bool:
    files = path, _digest_path(path)
    return all(map(Path.is_file, files)) and files[1].read_text("ascii") == digest


def _keep_whole_chunks(path: Path, total: int) -> int:
    """Drops a chunk that a kill cut, so that sentences keep their batches. Counts the rows left."""
    with path.open("ab+") as file:
        file.seek(0)
        ends = [0, *itertools.accumulate(len(line) for line in file if line.endswith(b"\n"))]
        done = total if len(ends) > total else (len(ends) - 1) // CHUNK * CHUNK
        file.truncate(ends[done])
    return done


def _rows(translator: Translator, sources: list[str], settings: SearchConfig) -> Iterator[str]:
    """Yields the table's rows. A failed translation is left empty, so training skips its pair."""
    search = settings.model_dump(include={"beam_size", "length_penalty", *PLAIN})
    results = translator.search_in_detail(sources, flag_long_lines=True, **search)
    for source, result in zip(sources, results, strict=True):
        best = next(iter(result.hypotheses), None)
        is_sound = best and _FAILURES.isdisjoint(warning.kind for warning in best.warnings)
        yield f"{source}\t{clean(best.text) if best and is_sound else ''}\n"
