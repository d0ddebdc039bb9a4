import json
import math

import pytest

from tfaf.translation.engines.results import DetailedHypothesis, LineResult, json_row


@pytest.mark.parametrize("score", [math.nan, -math.inf])
def test_json_has_only_numbers_that_json_knows(score):
    result = LineResult([DetailedHypothesis("a", score, (3,), (score,))])
    (row,) = json.loads(json_row("b", result, str, token_scores=True))["hypotheses"]
    assert (row["score"], row["token_scores"]) == (None, [None])
