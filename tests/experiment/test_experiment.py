import json

import pytest

from tests.helpers import assert_same_arrays, latest, log_rows, tiny_settings
from tfaf import load_config
from tfaf.experiment.plan import plan_arms
from tfaf.experiment.report import write_report
from tfaf.experiment.summary import summarise


def test_a_whole_experiment_and_its_resume(tfaf, tmp_path):
    plan = {"methods": ["aaf"], "k_values": [1.5], "seeds": [4], "samples": 2}
    settings = tiny_settings(tmp_path, experiment=plan, train__epochs=1)
    command = ["experiment", f"--config={settings}", f"--run_dir={tmp_path}/study"]
    printed, runs = tfaf(*command), tmp_path / "study/seed-4"
    summary = json.loads((tmp_path / "study/report.json").read_text())
    assert list(summary["arms"]) == ["teacher", "tf", "aaf-k1.5"]
    assert 0 < summary["arms"]["aaf-k1.5"]["runs"][0]["p_value"] <= 1
    for name in ("entropy", "pairwise_bleu", "pass_a_share"):
        assert f"({name}.png)" in printed
        assert (tmp_path / f"study/{name}.png").stat().st_size > 1000

    control, student = runs / "tf", runs / "aaf-k1.5"
    assert_same_arrays(latest(control, "pretrain").arrays, latest(student, "pretrain").arrays)
    schedules = [
        [(r["step"], r.get("learning_rate")) for r in log_rows(n)] for n in (control, student)
    ]
    assert schedules[0] == schedules[1]

    def written():
        return {path: path.stat().st_mtime_ns for path in runs.rglob("*-*.*") if path.is_file()}

    before = written()
    assert tfaf(*command) == printed
    assert written() == before


def test_k_is_chosen_on_dev_and_a_loss_is_called_a_loss(tmp_path):
    bleus = {  # dev, then test for each seed
        "teacher": (20, [20, 20]),
        "tf": (30, [31, 33]),
        "vaf": (10, [10, 10]),
        "aaf-k0": (40, [40, 40]),
        "aaf-k1.5": (32, [29, 32]),
        "aaf-k3": (31, [50, 50]),
    }
    other = {
        "chrf": 1.0,
        "entropy": 1.0,
        "pairwise_bleu": 1.0,
        "signature": "s",
        "tokenised": False,
    }
    results = {
        name: [
            {
                "seed": seed,
                "dev": {"bleu": dev},
                "test": {"bleu": bleu, **other},
                "p_value": [0.01, 0.3][seed],
                "pass_a_share": [(1, 0.2)],
            }
            for seed, bleu in enumerate(test)
        ]
        for name, (dev, test) in bleus.items()
    }
    summary = summarise(plan_arms(load_config("demo")), results, "test")
    assert summary["chosen"] == "aaf-k1.5"
    assert summary["arms"]["tf"]["test"]["bleu"] == pytest.approx({"mean": 32, "std": 2**0.5})
    report = write_report(summary, tmp_path).read_text("utf-8")
    assert "(k=1.5) is 1.50 BLEU below the control" in report
    assert "better with 0 and worse with 1" in report
    assert "| TF (control) | 30.00 ± 0.00 | 32.00 ± 1.41 |" in report
    assert "| Pass B alone, k=0 | 40.00 | 40.00 |" in report
