"""Tiny random T5 models, against the logits that `transformers` gave for them."""

import json

import numpy as np
import pytest
import sentencepiece

from tests.helpers import DATA
from tfaf import Translator
from tfaf.translation.engines.lines import encode_lines

T5 = DATA / "t5"


@pytest.mark.parametrize("variant", ["relu-tied", "gated-untied"])
def test_an_import_gives_the_logits_of_transformers(variant, tfaf, tmp_path):
    expected = json.loads((T5 / variant / "expected.json").read_text())
    prefix = f"--set=text.source_prefix={expected['prefix']}"
    tfaf("import", f"--from={T5 / variant}", f"--run_dir={tmp_path}/run", prefix)
    graph = Translator.load(tmp_path / "run").graph
    sides = zip(graph.tokenizers, ("source", "target"), strict=True)
    logits = graph.network([np.array(encode_lines(t, [expected[side]])) for t, side in sides])[0]

    published = sentencepiece.SentencePieceProcessor(str(T5 / variant / "spiece.model"))
    ours = graph.tokenizers.target
    assert ours.size == len(published) + 1
    ids = [index for index in range(ours.size) if ours.token(index) != "<s>"]
    theirs = [published.piece_to_id(ours.token(index)) for index in ids]
    assert sorted(theirs) == list(range(len(published)))
    np.testing.assert_allclose(
        logits.numpy()[:, ids], np.array(expected["logits"])[:, theirs], atol=1e-4
    )
