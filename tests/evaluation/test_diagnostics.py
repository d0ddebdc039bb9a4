"""Each diagnostic finds a fault that was planted for it, and stays quiet without one."""

import math

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DEMO
from tfaf import load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation import diagnostics
from tfaf.evaluation.bleu import Scorer
from tfaf.evaluation.exposure import ExposureBias
from tfaf.text.tokens import END_ID, START_ID


def scorer(references):
    return Scorer(load_config("demo"), HeldOut(references, references))


REFERENCES = scorer([target for _, target in DEMO["train"][:200]]).reference_tokens


def line(words):
    return " ".join(f"w{number}" for number in range(words))


def test_cut_long_sentences_show_by_length_though_the_whole_ratio_is_right():
    references = [line(10)] * 3 + [line(11), line(60), ""]
    counts = scorer(references).counts([line(20)] * 3 + [line(11), line(30), ""])
    assert diagnostics.length_ratio(counts) == 1
    short, middle, long = diagnostics.by_length(references, counts)
    assert [(g.source_length, g.sentences, g.length_ratio) for g in (short, middle, long)] == [
        ("1-10", 3, 2.0),
        ("11-20", 1, 1.0),
        ("51+", 1, 0.5),
    ]
    assert (middle.bleu, long.bleu) == pytest.approx((100, 100 / math.e))


def test_a_source_without_spaces_is_measured_in_characters():
    (group,) = diagnostics.by_length(["猫" * 25], scorer(["a"]).counts(["a"]))
    assert group.source_length == "21-30"


def test_repetition_counts_loops_but_not_what_the_reference_repeats():
    looping = [tokens + tokens[-2:] * 2 for tokens in REFERENCES[:50]] + REFERENCES[50:]
    assert diagnostics.repetition(looping, REFERENCES) == 0.25
    assert diagnostics.repetition(looping, looping) == 0


def test_fluent_translations_of_other_sentences_have_lost_their_source():
    assert diagnostics.lost_source(REFERENCES, REFERENCES) == 0
    flawed = [[tokens[0], "x", *tokens[2:]] for tokens in REFERENCES]
    assert diagnostics.lost_source(flawed, REFERENCES) < 0.03
    swapped = REFERENCES[100:150] + REFERENCES[50:]
    assert diagnostics.lost_source(swapped, REFERENCES) == pytest.approx(0.25, abs=0.03)
    assert diagnostics.lost_source([[], ["b"], []], [["a"], ["b"], []]) == 0.5


def copying(ids):
    """Logits that give `ids` a lead of 3 nats over each other token."""
    return 3 * tf.one_hot(ids, 30)


def history(target_ids):
    return tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)


def follows_the_source(pair):
    return copying(pair[0])


def derails_for_good(pair):
    """Right until it reads one wrong token, and wrong from then on."""
    mistakes = tf.cumsum(tf.cast(history(pair[0]) != history(pair[1]), tf.int32), axis=1)
    return copying(tf.where(mistakes > 0, 29, pair[0]))


def stumbles_once(pair):
    return copying(tf.where(history(pair[0]) != history(pair[1]), 29, pair[0]))


def test_exposure_bias_is_what_a_wrong_token_costs_on_the_tokens_after_it():
    generator = np.random.default_rng(0)
    lines = [[*generator.integers(5, 29, n).tolist(), END_ID] for n in range(200)]
    assert ExposureBias(follows_the_source)(lines, lines) == 0
    assert ExposureBias(derails_for_good)(lines, lines) == pytest.approx(3)
    # One of five tokens, or of fewer where the sentence ends first.
    assert 3 / 5 < ExposureBias(stumbles_once)(lines, lines) < 3 / 4
    assert ExposureBias(derails_for_good)(lines[:1], lines[:1]) is None
