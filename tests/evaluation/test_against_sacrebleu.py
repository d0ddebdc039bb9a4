"""`tfaf evaluate` gives the scores and the p-values that sacrebleu does."""

import json

import numpy as np
import pytest
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from tests.helpers import DEMO, write_lines
from tfaf import load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.significance import score_of

SOURCES, REFERENCES = map(list, zip(*DEMO["dev"][:80], strict=True))


def system(seed, kept):
    generator = np.random.default_rng(seed)
    return [" ".join(w for w in line.split() if generator.random() < kept) for line in REFERENCES]


def test_scores_and_paired_p_values(tfaf, tmp_path):
    systems = [system(0, 0.7), system(1, 0.74), system(2, 0.9)]
    files = [f"--hypothesis={write_lines(tmp_path / str(n), s)}" for n, s in enumerate(systems)]
    command = "evaluate", *files, f"--reference={write_lines(tmp_path / 'r', REFERENCES)}"
    rows = json.loads(tfaf(*command, "--json"))
    metrics = {"bleu": BLEU(), "chrf": CHRF(), "chrf++": CHRF(word_order=2)}
    named = [(str(number), each) for number, each in enumerate(systems)]
    _, theirs = PairedTest(named, metrics, [REFERENCES], "ar", 4000)()
    for key, results in zip(metrics, list(theirs.values())[1:], strict=True):
        assert [row[key] for row in rows] == pytest.approx([each.score for each in results])
        if key != "chrf++":
            expected = [each.p_value for each in results[1:]]
            assert expected[1] < 0.01 < expected[0]
            assert [row["p_values"][key] for row in rows[1:]] == pytest.approx(expected, abs=0.03)
    assert f"{rows[1]['chrf']:.2f} (p={rows[1]['p_values']['chrf']:.3f})" in tfaf(*command)


def test_the_counts_of_chrf_add_up_to_it_also_with_short_lines():
    references, translations = [*REFERENCES[:3], "Oui", "a"], [*system(0, 0.7)[:3], "", "abcdefg"]
    scorer = Scorer(load_config(), HeldOut([], references))
    counts = scorer.counts(translations, "chrf")
    assert score_of(counts.sum(axis=0)) == pytest.approx(scorer.chrf(translations))


@pytest.mark.parametrize("name", ["a.json", "a.tsv", "a.txt"])
def test_a_reference_with_both_sides_is_read_as_train_reads_it(name, tfaf, tmp_path):
    def row(source, target):
        record = json.dumps({"translation": {"en": source, "yor": target}})
        return record if name == "a.json" else f"{source}\t{target}"

    table = write_lines(tmp_path / name, map(row, SOURCES, REFERENCES))
    flags = f"--hypothesis={write_lines(tmp_path / 'h', REFERENCES)}", f"--reference={table}"
    assert json.loads(tfaf("evaluate", *flags, "--json"))["chrf"] == 100
    source = write_lines(tmp_path / "s", SOURCES)
    assert "holds both sides" in tfaf("evaluate", *flags, f"--source={source}", fails=True)


def test_so_is_a_tsv_file_that_was_saved_with_semicolons(tfaf, tmp_path):
    table = write_lines(tmp_path / "a.tsv", ["spa;bzd", "La casa.;Ù wã."])
    flags = f"--hypothesis={write_lines(tmp_path / 'h', ['Ù wã.'])}", f"--reference={table}"
    assert json.loads(tfaf("evaluate", *flags, "--json"))["chrf"] == 100
