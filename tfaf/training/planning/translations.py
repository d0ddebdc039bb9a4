"""Has the teacher translate a student's source text, before the run begins."""

import contextlib
import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from tfaf.config.search_options import PLAIN
from tfaf.conversion.fastest import fastest_translator
from tfaf.files import write_text
from tfaf.storage.loading import read_weights
from tfaf.storage.run import Role, RunManifest
from tfaf.text.readers.lines import chunks, clean
from tfaf.text.vocabulary.stored import load_vocabularies
from tfaf.training.planning.plan import RunPlan
from tfaf.training.planning.splits import TRANSLATIONS, sources_to_translate
from tfaf.translation.translator import Translator

logger = logging.getLogger(__name__)

CHUNK = 1000  # Sentences between two saves.
_DIGEST = "translations.sha256"  # Of the teacher, the search and the sources.
_FAILURES = {"cut_off", "repeating", "empty"}


def translate_sources(plan: RunPlan) -> None:
    """Translates on from the last whole chunk, unless the teacher, search or text has changed."""
    assert plan.model
    run, config, teacher = plan.run, plan.config, plan.model
    vocabulary = load_vocabularies(teacher.vocabulary, teacher.config.text).source
    sources: list[str] = []
    for chunk in chunks(sources_to_translate(config), CHUNK):
        fits = vocabulary.encode(chunk).lengths <= config.data.max_length
        sources += itertools.compress(chunk, fits)
    fingerprint = read_weights(teacher).fingerprint()
    manifest = RunManifest({Role.TEACHER: fingerprint}, plan.preset, teacher.full_name())
    run.describe(config, manifest)

    path = run.path / TRANSLATIONS
    # Splitting and repairing are left out, so a run that began without them keeps its translations.
    search = config.search.model_dump_json(exclude=set(PLAIN))
    origin = "\n".join([fingerprint, search, *sources])
    digest = hashlib.sha256(origin.encode()).hexdigest()
    if not _has_translations(run.path, digest):
        path.unlink(missing_ok=True)
        write_text(run.path / _DIGEST, digest)
        if sibling := next((s for s in plan.siblings if _has_translations(s, digest)), None):
            shutil.copyfile(sibling / TRANSLATIONS, path)
    if (done := _keep_whole_chunks(path, len(sources))) == len(sources):
        return
    logger.info(f"The teacher has {len(sources) - done:,} sentences to translate.")
    with contextlib.ExitStack() as stack:
        translator = stack.enter_context(fastest_translator(str(teacher), run.path)).translator
        file = stack.enter_context(path.open("ab"))
        bar = tqdm(desc="translating", total=len(sources), initial=done, disable=None)
        stack.callback(bar.close)
        for chunk in chunks(sources[done:], CHUNK):
            file.write("".join(_rows(translator, chunk, plan)).encode())
            file.flush()
            os.fsync(file.fileno())
            bar.update(len(chunk))


def _has_translations(run: Path, digest: str) -> bool:
    files = run / TRANSLATIONS, run / _DIGEST
    return all(map(Path.is_file, files)) and files[1].read_text("ascii") == digest


def _keep_whole_chunks(path: Path, total: int) -> int:
    """Drops a chunk that a kill cut, so that sentences keep their batches. Counts the rows left."""
    with path.open("ab+") as file:
        file.seek(0)
        ends = [0, *itertools.accumulate(len(line) for line in file if line.endswith(b"\n"))]
        done = total if len(ends) > total else (len(ends) - 1) // CHUNK * CHUNK
        file.truncate(ends[done])
    return done


def _rows(translator: Translator, sources: list[str], plan: RunPlan) -> Iterator[str]:
    """Yields the table's rows. A failed translation is left empty, so training skips its pair."""
    search = plan.config.search.model_dump(include={"beam_size", "length_penalty", *PLAIN})
    results = translator.search_in_detail(sources, flag_long_lines=True, **search)
    for source, result in zip(sources, results, strict=True):
        best = next(iter(result.hypotheses), None)
        is_sound = best and _FAILURES.isdisjoint(warning.kind for warning in best.warnings)
        yield f"{source}\t{clean(best.text) if best and is_sound else ''}\n"
