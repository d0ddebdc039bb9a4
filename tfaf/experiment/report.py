"""Writes a study as Markdown with pictures, and as JSON."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from tfaf.evaluation.pictures.heatmaps import to_png
from tfaf.evaluation.scores import (
    BLEU,
    CHRF,
    DIAGNOSTICS,
    ENTROPY,
    LENGTH_RATIO,
    PAIRWISE_BLEU,
    Measure,
)
from tfaf.evaluation.significance import CONFIDENCE
from tfaf.experiment import examples, figures, verdicts
from tfaf.experiment.description import describe
from tfaf.experiment.folder import StudyFolder
from tfaf.experiment.markdown import bullets, table, text
from tfaf.experiment.results import DEV, ArmResult, Study
from tfaf.experiment.summary import summarise
from tfaf.files import write_text, written_aside


def write_report(study: Study, folder: StudyFolder) -> Path:
    for result in study.results:
        for run in result.runs:
            for name, evaluation in run.evaluations.items():
                folder.store_translations(name, run.seed, result.arm.name, evaluation.translations)
    summary = json.dumps(summarise(study), indent=1, allow_nan=False)
    write_text(folder.path / "report.json", f"{summary}\n")
    report = _Report(study, folder.path)
    for name, parts in {"examples.md": report.all_examples(), "report.md": report.parts()}.items():
        write_text(folder.path / name, "\n\n".join(filter(None, parts)) + "\n")
    return folder.path / "report.md"


class _Report:
    """Builds the report. Each section yields paragraphs, and writes pictures into the folder."""

    def __init__(self, study: Study, folder: Path) -> None:
        self._study, self._folder = study, folder

    def parts(self) -> Iterator[str]:
        study = self._study
        yield "# Which training beats teacher forcing?"
        yield verdicts.headline(study)
        if cautions := bullets(verdicts.cautions(study)):
            yield from ("Keep in mind:", cautions)
        if study.rivals:
            yield from self._verdicts()
        yield from describe(study)
        yield from self._training()
        yield from self._diagnostics()
        yield from self._by_length()
        if study.best_on_dev:
            yield "## Where the translations differ most"
            yield f"{examples.explanation(study)} [examples.md](examples.md) shows every arm."
            yield from examples.side_by_side(study, study.best_on_dev)
        yield from self._as_in_the_paper()

    def all_examples(self) -> Iterator[str]:
        yield "# Where each arm and the control differ most"
        yield examples.explanation(self._study)
        for rival in self._study.rivals:
            yield from examples.side_by_side(self._study, rival)

    def _verdicts(self) -> Iterator[str]:
        study = self._study
        names = [each.name for each in study.sets]
        covered = "sentences and of seeds" if len(study.seeds) > 1 else "sentences only"
        yield "## Each arm against the control"
        yield (
            f"{study.metric.label} minus the control's, as a mean over the seeds. Its "
            f"{CONFIDENCE:.0%} confidence interval covers the choice of {covered}. "
            '"Not shown" means that the interval holds '
            "zero, and not that the two are equal."
        )

        def cell(rival: ArmResult, name: str) -> str:
            numbers = verdicts.interval(study.comparison(rival, name).difference)
            judged = name in study.test_names
            return f"{numbers} **{verdicts.verdict(study, rival, name)}**" if judged else numbers

        rows = [
            [_title(rival, study.best_on_dev, "best on dev"), *(cell(rival, n) for n in names)]
            for rival in study.rivals
        ]
        controls = [f"{study.score(study.control, name):.2f}" for name in names]
        rows.append([f"The control's {study.metric.label}", *controls])
        yield table(["Training", *map(text, names)], rows, text_columns=len(names) + 1)
        yield self._picture("differences", figures.differences(study))
        yield (
            f"Each seed's own difference on {study.final_split}, with the two-sided p-value of a "
            "paired randomisation test. That covers the choice of sentences only."
        )
        rows = []
        for rival in study.rivals:
            _, gains, p_values = study.comparison(rival, study.final_split)
            cells = [f"{gain:+.2f} (p={p:.2g})" for gain, p in zip(gains, p_values, strict=True)]
            rows.append([_title(rival), *cells])
        yield table(["Training", *(f"seed {seed}" for seed in study.seeds)], rows)

    def _training(self) -> Iterator[str]:
        study = self._study
        yield "## How training went"
        yield self._picture("dev_bleu", figures.dev_curves(study))
        forced = [r for r in study.rivals if all(run.training.pass_a_share for run in r.runs)]
        if not forced:
            return
        yield (
            "A sentence takes pass A when it trains on the history that the model generated. Where "
            "that history equals the reference, it is still teacher forcing. These shares are "
            "means over the logged steps and the seeds."
        )
        rows = []
        for result in forced:
            trainings = [run.training for run in result.runs]
            pass_a = [share for each in trainings for _, share in each.pass_a_share]
            own = [share for each in trainings for _, share in each.own_history_share]
            rows.append([_title(result), *(f"{statistics.fmean(s):.1%}" for s in (pass_a, own))])
        yield table(["Training", "Took pass A", "Really trained on their own history"], rows)
        title = "Sentences that trained on a history of their own"
        own_history = figures.shares(study, forced, lambda each: each.own_history_share, title)
        yield self._picture("own_history_share", own_history)
        title = "Sentences that took pass A"
        pass_a_share = figures.shares(study, forced, lambda each: each.pass_a_share, title)
        yield self._picture("pass_a_share", pass_a_share)

    def _diagnostics(self) -> Iterator[str]:
        study = self._study
        yield "## Diagnostics"
        yield bullets(
            [
                "**Length ratio:** the translations' length over the references'.",
                "**Repetition:** the translations that repeat more phrases than their reference.",
                "**Lost source:** those that are as like another sentence's reference as like "
                "their own.",
                "**Exposure bias:** how far the loss on the next five tokens rises after one wrong "
                "token in the history, in nats a token. Lower is better.",
            ]
        )
        yield "± is the standard deviation over seeds." if len(study.seeds) > 1 else ""
        for name in study.test_names:
            yield f"### On {text(name)}"
            columns = {measure.label: (name, measure) for measure in (BLEU, CHRF, *DIAGNOSTICS)}
            yield _spreads(study.results, columns)

    def _by_length(self) -> Iterator[str]:
        study = self._study
        yield "## By source length"
        yield self._picture("by_length", figures.by_length(study))
        yield "BLEU, and the length ratio in brackets. A group of few sentences says little."
        for name in study.test_names:
            groups = study.control.runs[0].evaluations[name].scores.by_length
            header = [f"{group.source_length}, n={group.sentences:,}" for group in groups]
            rows = []
            for result in study.results:
                means = (figures.mean_by_length(result, name, m) for m in (BLEU, LENGTH_RATIO))
                cells = [f"{bleu:.2f} ({ratio:.2f})" for bleu, ratio in zip(*means, strict=True)]
                rows.append([_title(result), *cells])
            yield table([f"On {text(name)}", *header], rows)

    def _as_in_the_paper(self) -> Iterator[str]:
        study, final = self._study, self._study.final_split
        names = [each.name for each in study.sets]
        yield "## The paper's tables and figures"
        yield "### Table 1: BLEU by k"
        yield "Means over the seeds. k is chosen on dev. With k=0 every sentence takes pass B."
        rows = [
            [_title(result, study.chosen_k, "chosen"), *(f"{result.bleu(n):.2f}" for n in names)]
            for result in study.results
        ]
        yield table(["Training", *(f"{text(name)} BLEU" for name in names)], rows)
        yield "### Table 2: mean ± standard deviation"
        main = [result for result in study.results if not result.arm.k or result is study.chosen_k]
        columns = {
            "dev BLEU": (DEV, BLEU),
            f"{final} BLEU": (final, BLEU),
            f"{final} chrF": (final, CHRF),
            "entropy": (final, ENTROPY),
            "pairwise BLEU": (final, PAIRWISE_BLEU),
        }
        yield _spreads(main, columns)
        for number, measure, subject, reading in (
            (6, ENTROPY, "Entropy of the output", "higher"),
            (7, PAIRWISE_BLEU, "BLEU between sampled translations", "lower"),
        ):
            yield f"### {subject} (Figure {number})"
            title = f"{subject} on {final}: {reading} is more diverse"
            yield self._picture(measure.key, figures.bars(study, main, measure, title))

    def _picture(self, name: str, figure: Figure) -> str:
        with written_aside(self._folder / f"{name}.png") as aside:
            aside.write_bytes(to_png(figure))
        return f"![{figure.get_suptitle().splitlines()[0]}]({name}.png)"


def _title(result: ArmResult, marked: ArmResult | None = None, mark: str = "") -> str:
    return text(result.arm.title) + (f" ({mark})" if result is marked else "")


def _spreads(results: Sequence[ArmResult], columns: dict[str, tuple[str, Measure]]) -> str:
    """Tabulates means and deviations. `columns` gives each heading's set and measure."""

    def cell(result: ArmResult, set_name: str, measure: Measure) -> str:
        mean, deviation = result.spread(set_name, measure)
        return measure.show(mean) + ("" if deviation is None else f" ± {measure.show(deviation)}")

    rows = [[_title(r), *(cell(r, *column) for column in columns.values())] for r in results]
    return table(["Training", *columns], rows)
