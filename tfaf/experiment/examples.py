"""The sentences on which an arm and the control differ most, side by side."""

from collections.abc import Iterator

import numpy as np

from tfaf.evaluation.significance import score_of
from tfaf.experiment.folder import ScoredSet
from tfaf.experiment.markdown import table, text
from tfaf.experiment.results import ArmResult, Study

EACH_WAY = 3
MAX_CHARACTERS = 400


def explanation(study: Study) -> str:
    return (
        f"With seed {study.seeds[0]}, these sentences do most to raise and to lower the arm's "
        f"{study.metric.label} against the control's. They are extremes, and not a fair sample. "
        "`translations/` has every translation."
    )


def side_by_side(study: Study, rival: ArmResult) -> Iterator[str]:
    for each in study.sets:
        if each.name in study.test_names:
            yield f"### {text(rival.arm.title)} on {text(each.name)}"
            yield _table(study, rival, each)


def _table(study: Study, rival: ArmResult, scored: ScoredSet) -> str:
    control, metric = study.control, study.metric.label
    theirs, own = (result.runs[0].counts[scored.name] for result in (control, rival))
    corpus = theirs.sum(axis=0)
    effects = score_of(corpus + own - theirs) - score_of(corpus)
    order = np.argsort(-effects, kind="stable")
    lines = [line for line in order[:EACH_WAY] if effects[line] > 1e-9]
    lines += [line for line in order[-EACH_WAY:] if effects[line] < -1e-9]
    if not lines:
        return f"No sentence changes {metric}."
    columns = [
        scored.text.sources,
        scored.text.targets,
        *(result.runs[0].evaluations[scored.name].translations for result in (control, rival)),
    ]
    rows = [
        [str(line + 1), *(_cell(column[line]) for column in columns), f"{effects[line]:+.2f}"]
        for line in lines
    ]
    header = ["Line", "Source", "Reference", "Control", text(rival.arm.title), metric]
    return table(header, rows, text_columns=5)


def _cell(line: str) -> str:
    return text(line if len(line) <= MAX_CHARACTERS else f"{line[:MAX_CHARACTERS]}…")
