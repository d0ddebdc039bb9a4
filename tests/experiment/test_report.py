"""Reports on made-up results, whose right reading is known."""

import json
from html.parser import HTMLParser

import markdown
import numpy as np
import pytest

from tests.helpers import DEMO
from tfaf import load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation import diagnostics
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.scores import Evaluation, Scores
from tfaf.experiment import description, examples, figures, verdicts
from tfaf.experiment.arms import plan_arms
from tfaf.experiment.folder import ScoredSet, StudyFolder
from tfaf.experiment.report import write_report
from tfaf.experiment.results import ArmResult, RunResult, Study, Training
from tfaf.experiment.summary import summarise

TEXT = HeldOut(*map(list, zip(*DEMO["train"][:150], strict=True)))
LOG = [
    {"phase": "pretrain", "step": 9, "target_tokens": 900, "target_tokens_per_second": 1},
    {"phase": "main", "step": 5, "target_tokens": 900, "target_tokens_per_second": 10},
    {"phase": "main", "step": 5, "dev_bleu": 20.0},
    {"phase": "main", "step": 9, "target_tokens": 900, "target_tokens_per_second": 15},
    {"phase": "main", "step": 9, "dev_bleu": 30.0},
]
SHARES = {"phase": "main", "step": 9, "pass_a_share": 0.5, "pass_a_differs_share": 0.125}


def made_up_study(accuracies, seeds=(1, 2, 3), text=TEXT, config=None):
    """`accuracies` gives each arm's share of right words on dev and on test."""
    config, generator = config or load_config("demo"), np.random.default_rng(0)
    scorer = Scorer(config, text)

    def evaluation(accuracy):
        lines = [
            " ".join(word if generator.random() < accuracy else "x" for word in line.split())
            for line in text.targets
        ]
        others = dict.fromkeys(set(Scores.model_fields) - {"bleu", "by_length", "signature"}, 1)
        groups = diagnostics.by_length(text.sources, scorer.counts(lines))
        scores = Scores(bleu=scorer.bleu(lines), by_length=groups, signature="a|b", **others)
        return Evaluation(scores=scores, translations=lines)

    def run(arm, seed):
        found = dict(zip(("dev", "test"), map(evaluation, accuracies[arm.name]), strict=True))
        counts = {name: scorer.counts(each.translations) for name, each in found.items()}
        training = Training.from_log([*LOG[1:], *[SHARES] * bool(arm.k)], "main")
        return RunResult(seed, arm.config, 1000, training, found, counts)

    arms = [arm for arm in plan_arms(config) if arm.name in accuracies]
    results = [ArmResult(arm, [run(arm, seed) for seed in seeds]) for arm in arms]
    sets = [ScoredSet(name=name, origin="files", text=text) for name in ("dev", "test")]
    return Study(config, "some pairs", sets, results)


def test_the_arm_is_chosen_on_dev_and_a_loss_is_called_a_loss(tmp_path):
    accuracies = {
        "tf": (0.7, 0.7),
        "aaf-k0": (0.7, 0.7),
        "aaf-k1.5": (0.9, 0.5),
        "aaf-k3": (0.8, 1),
    }
    study = made_up_study(accuracies)
    report = write_report(study, StudyFolder(tmp_path)).read_text("utf-8")
    opening = report[: report.index("\n## ")]
    assert "**AAF, k=1.5, γ=1** is the best on dev of the 3 arms" in opening
    assert "On test, **it is worse**" in opening
    assert "3 arms were tried" in opening
    assert "too low" not in opening
    assert "| 50.0% | 12.5% |" in report
    assert "forcing.k=1.5, forcing.gamma=1 | the teacher's |  | the teacher | 2.5" in report
    assert "The corpus is synthetic" in opening

    summary = json.loads((tmp_path / "report.json").read_text())
    assert summary["chosen"] == summary["best_on_dev"] == "aaf-k1.5"
    _, *rivals = summary["arms"].values()
    assert [arm["test"]["verdict"] for arm in rivals] == ["not shown", "worse", "better"]
    control = summary["arms"]["tf"]
    bleus = [run["test"]["bleu"] for run in control["runs"]]
    mean, deviation = np.mean(bleus), np.std(bleus, ddof=1)
    assert control["test"]["bleu"] == pytest.approx({"mean": mean, "std": deviation})
    assert f"| {mean:.2f} ± {deviation:.2f} |" in report
    assert rivals[2]["test"]["difference"]["mean"] == pytest.approx(100 - mean)
    perfect = tmp_path / "translations/test/seed-3/aaf-k3.txt"
    assert perfect.read_text("utf-8").splitlines() == TEXT.targets


def test_pass_b_alone_may_be_best_but_is_no_choice_of_k():
    study = made_up_study({"tf": (0.7, 0.7), "aaf-k0": (1, 1), "aaf-k3": (0.8, 0.8)}, seeds=[1])
    assert (summarise(study)["best_on_dev"], summarise(study)["chosen"]) == ("aaf-k0", "aaf-k3")
    assert "**it is better with this seed**" in verdicts.headline(study)
    assert "One seed cannot show" in " ".join(verdicts.cautions(study))


def test_an_arm_below_the_control_is_not_set_in_bold():
    headline = verdicts.headline(made_up_study({"tf": (0.9, 0.9), "aaf-k3": (0.6, 0.6)}, [1]))
    assert headline.startswith("**No arm is above the control on dev.** AAF, k=3, γ=1 scores")


def test_the_report_tells_which_arms_have_the_controls_guidance():
    changes = {"train.guided_alignment": 0.3, "experiment.methods": ["aaf", "minimum_risk"]}
    accuracies = dict.fromkeys(["tf", "aaf-k3", "minimum_risk"], (0.7, 0.7))
    study = made_up_study(accuracies, [1], config=load_config("demo", changes))
    _, table, *others = description.describe(study)
    assert ["guided_alignment=0.3" in row for row in table.splitlines()[2:]] == [True, True, False]
    assert "guided_alignment" not in "".join(others)
    (caution,) = [each for each in verdicts.cautions(study) if "without the control's" in each]
    assert caution.startswith("Minimum risk trains without the control's guided_alignment")


def test_a_few_long_sentences_are_not_drawn_as_a_trend():
    long = " ".join(["word"] * 60)
    text = HeldOut([*TEXT.sources, long, long], [*TEXT.targets, long, long])
    study = made_up_study({"tf": (0.7, 0.7)}, [1], text)
    drawn = figures.by_length(study).axes[0].lines[0].get_ydata()
    assert not np.isnan(drawn[0]) and np.isnan(drawn[-1])


def test_a_table_of_zeros_shows_nothing():
    study = made_up_study({"tf": (0, 0), "aaf-k3": (0, 0)})
    assert "too low to mean anything" in verdicts.headline(study)
    assert verdicts.verdict(study, study.rivals[0], "test") == "not shown"


def test_training_time_is_that_of_the_steps_in_each_phase():
    training = Training.from_log(LOG, "main")
    assert (training.pretraining_seconds, training.seconds) == (900, 150)
    assert training.validations == [(5, 90, 20), (9, 150, 30)]


def test_a_sentence_stays_text_in_its_cell():
    line = r"a | b <b>c</b> *d* _e_ `f` [g](h) &apos; $i$ ~~j~~ \| k_l ![m](n.png) https://o"
    study = made_up_study({"tf": (0.5, 0.5), "aaf-k3": (1, 1)}, [1], HeldOut([line], [line]))
    _, table = examples.side_by_side(study, study.rivals[0])
    cells, parser = [], HTMLParser()
    parser.handle_data = cells.append
    parser.feed(markdown.markdown(table, extensions=["tables"]))
    assert cells.count(line) == 3  # The source, the reference and the perfect translation


def test_a_replaced_test_set_stays_under_another_name(tmp_path):
    folder = StudyFolder(tmp_path)

    def names_after(**texts):
        named = [ScoredSet(name=n, origin="", text=HeldOut([t], [t])) for n, t in texts.items()]
        folder.keep_tests(tests := folder.with_earlier_tests(named))
        return {test.name: test.text.sources[0] for test in tests}

    names_after(test="a", news="b")
    assert names_after(test="c") == {"test": "c", "news": "b", "test-earlier-1": "a"}
    assert names_after(test="a") == {"test": "a", "news": "b", "test-earlier-1": "c"}
