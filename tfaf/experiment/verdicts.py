"""What follows from a study, in words, and what it cannot show."""

from collections.abc import Iterator

from tfaf.evaluation.significance import CONFIDENCE, Difference
from tfaf.experiment.markdown import text
from tfaf.experiment.results import DEV, ArmResult, Study

LOW_SCORES = {"bleu": 5.0, "chrf": 10.0}  # Below these, a few lucky phrases decide the score.
NOT_SHOWN = "not shown"


def verdict(study: Study, rival: ArmResult, set_name: str) -> str:
    difference = study.comparison(rival, set_name).difference
    if not difference.is_shown:
        return NOT_SHOWN
    direction = "better" if difference.mean > 0 else "worse"
    return direction if len(study.seeds) > 1 else f"{direction} with this seed"


def interval(difference: Difference) -> str:
    return f"{difference.mean:+.2f} [{difference.low:+.2f}, {difference.high:+.2f}]"


def headline(study: Study) -> str:
    """Sums up the arm that is best on dev. The test sets have no part in that choice."""
    best = study.best_on_dev
    if best is None:
        return "**Only the control was run, so there is nothing to compare.**"
    if _too_low(study) == [each.name for each in study.sets]:
        return "**The scores are too low to mean anything, so this study shows nothing.**"
    title, metric, findings = text(best.arm.title), study.metric.label, []
    for name in study.test_names:
        difference, found = study.comparison(best, name).difference, verdict(study, best, name)
        finding = f"a difference is {found}" if found == NOT_SHOWN else f"it is {found}"
        findings.append(f"- On {text(name)}, **{finding}**: {interval(difference)} {metric}.")
    own, controls = study.score(best, DEV), study.score(study.control, DEV)
    leads = own > controls
    subject = f"**{title}**" if leads else f"**No arm is above the control on dev.** {title}"
    if len(study.rivals) > 1:
        subject += f" is the best on dev of the {len(study.rivals)} arms that met the control. It"
    scores = f"{own:.2f} {metric} on dev, and the control {controls:.2f}"
    return "\n".join([f"{subject} scores {scores}. Against the control:", "", *findings])


def cautions(study: Study) -> Iterator[str]:
    if study.is_synthetic:
        yield "**The corpus is synthetic**, so this study is no evidence about any method."
    if too_low := _too_low(study):
        yield (
            f"**The scores on {text(', '.join(too_low))} are too low to mean anything:** every arm "
            f"is under {LOW_SCORES[study.metric.key]:g} {study.metric.label}. Train longer or on "
            "more text, and check that `evaluation.tokenize` suits the script."
        )
    if not study.rivals:
        return
    for rival in study.rivals:
        own, controls = rival.arm.phase.loss_terms, study.control.arm.phase.loss_terms
        lacking = [
            n for n in own if own[n] != controls[n] and f"train.{n}" not in rival.arm.changes
        ]
        if lacking:
            yield (
                f"{text(rival.arm.title)} trains without the control's {' and '.join(lacking)}, "
                "so its difference to the control is not due to its method alone."
            )
    if len(study.seeds) == 1:
        yield (
            "**One seed cannot show how much runs vary.** The intervals cover only the choice of "
            "sentences, so another seed may well give another verdict. Use three seeds or more."
        )
    if len(study.seeds) == 2:
        yield (
            "Two seeds say little about how much runs vary, so the intervals are wide. A third "
            "seed usually narrows them to less than half."
        )
    if study.given_teacher:
        yield "All seeds share one teacher, so the intervals do not cover the choice of teacher."
    tried = len(study.rivals) + len(study.left_out)
    if tried > 1:
        yield (
            f"{tried} arms were tried, and each interval holds for its arm alone. If none really "
            "differed from the control, the chance that one of them seems to on a given set would "
            f"be up to {1 - CONFIDENCE**tried:.0%}. Trust the arm that dev chose, and not the one "
            "that looks best on a test set."
        )
    if study.left_out:
        names = text(", ".join(study.left_out))
        yield f"That counts these arms in the folder, which the settings no longer name: {names}."
    if study.test_names == [DEV]:
        yield (
            "There is no test set. Checkpoints and arms were chosen on dev, which favours the "
            "chosen ones. Set `data.test`."
        )


def _too_low(study: Study) -> list[str]:
    names, low = [each.name for each in study.sets], LOW_SCORES[study.metric.key]
    return [name for name in names if all(study.score(r, name) < low for r in study.students)]
