import json
import os
import shutil
import sys

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2

from tests.helpers import DATA, DEV_SOURCES, STORED, run_process
from tfaf import Translator, UserError
from tfaf.cli.main import run
from tfaf.conversion.exporting import export as exporting
from tfaf.conversion.exporting.saved_model import saved_model_agrees
from tfaf.text.readers.links import pharaoh

pytestmark = pytest.mark.integration

LINES = [*DEV_SOURCES, "  ".join(DEV_SOURCES[:3]), "", " \u00a0", "?!"]
TOO_LONG = "k" * 5000  # One word, so that nothing cuts it.
FAULTS = {"left_out", "invented", "repeating", "cut_off", "empty"}
CLIENT = """
import json, sys
sys.modules["tfaf"] = None
import tensorflow as tf, tensorflow_text
lines, answers = tf.constant(json.load(sys.stdin)), {}
for folder in sys.argv[1:]:
    served = tf.saved_model.load(folder + "/8")
    outputs = served.signatures["serving_default"](text=lines)
    texts = [text.decode() for text in outputs["translation"].numpy()]
    answers[folder] = texts, outputs["score"].numpy().tolist()
print(json.dumps(answers))
"""


OPTIONS = {"words": {"replace_unknown": True, "max_output_length": 9}, "subwords": {"beam_size": 4}}


@pytest.fixture(scope="module")
def exports(translators, tmp_path_factory):
    """New exports, by tokenizer, moved from where they were written."""
    folders = {}
    for kind, options in OPTIONS.items():
        folder = tmp_path_factory.mktemp(kind)
        (folder / "first/7").mkdir(parents=True)
        flags = [f"--{name}={value}" for name, value in options.items()]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Translator, "load", lambda *_, kind=kind: translators[kind])
            assert not run(
                ["export", f"--model={STORED / kind}", f"--output_dir={folder}/first", *flags]
            )
        folders[kind] = shutil.move(folder / "first", folder / "déplacé ici")
    return folders


@pytest.fixture(scope="module")
def served(exports):
    return tf.saved_model.load(str(exports["subwords"] / "8"))


@pytest.fixture(scope="module")
def client(exports):
    """A finished program without tfaf, in which TensorFlow logs as it does by default."""
    command = [sys.executable, "-c", CLIENT, *exports.values()]
    logging = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0"}
    finished = run_process(command, input=json.dumps(LINES), env=logging)
    assert finished.returncode == 0, finished.stderr
    return finished


def decoded(strings):
    return np.vectorize(bytes.decode, [object])(strings.numpy()).tolist()


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_moved_export_serves_without_tfaf_or_its_run(kind, exports, client, translators):
    moved = exports[kind]
    expected = [row[0] for row in translators[kind].search(LINES, repair=False, **OPTIONS[kind])]
    texts, scores = json.loads(client.stdout)[str(moved)]
    assert texts == [each.text for each in expected]
    assert texts[-4:] == ["  ".join(texts[:3]), "", "", "?!"]
    np.testing.assert_allclose(scores, [each.score for each in expected], atol=1e-4)
    options = {"max_output_length": OPTIONS[kind].get("max_output_length"), "repair": False}
    assert Translator.load(moved).translate(LINES, **options) == texts

    stored = tf.train.list_variables(str(moved / "8/variables/variables"))
    weights = sum(int(np.prod(shape)) for name, shape in stored if "VARIABLE_VALUE" in name)
    assert weights == translators[kind].graph.network.count_params()
    proto = saved_model_pb2.SavedModel.FromString((moved / "8/saved_model.pb").read_bytes())
    nodes = [n for f in proto.meta_graphs[0].graph_def.library.function for n in f.node_def]
    assert not [n.op for n in nodes if "PyFunc" in n.op or "Cudnn" in n.op or "GPU" in n.device]


def test_no_pattern_is_so_large_that_re2_logs_errors(client):
    assert "re2.cc" not in client.stderr


def test_a_server_survives_empty_huge_and_undecodable_requests(served):
    serve = served.signatures["serving_default"]
    assert serve(text=tf.constant([], tf.string))["translation"].shape == [0]
    assert serve(text=tf.constant([b"caf\xe9"]))["translation"].shape == [1]
    for text, limit in (("x" * 10**7, "50000 characters"), (TOO_LONG, "4096 tokens")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{limit}.*\[1\]"):
            serve(text=tf.constant(["fine", text]))
    for texts in ([], [TOO_LONG]):
        request = {"text": tf.constant(texts, tf.string), "max_output_length": tf.constant([0])}
        assert served.signatures["detailed"](**request)["count"].numpy().tolist() == [0] * len(
            texts
        )


def test_the_detailed_signature_answers_each_row_as_the_translator_does(served, translators):
    lines, limits = ["x" * 10**6, *LINES[-80:], TOO_LONG], [0, 2, *[0] * 80]
    outputs = served.signatures["detailed"](
        text=tf.constant(lines), max_output_length=tf.constant(limits)
    )
    errors = decoded(outputs["error"])
    assert ("50000 characters" in errors[0], "4096 tokens" in errors[-1]) == (True, True)
    assert not any(errors[1:-1])
    assert all(np.isfinite(outputs[name]).all() for name in ("scores", "token_scores"))

    translator = translators["subwords"]
    asked = {
        "beam_size": 4,
        "n_best": 4,
        "token_scores": True,
        "alignments": True,
        "repair": False,
    }
    cut = translator.search_in_detail(lines[1:2], max_output_length=2, **asked)
    expected = [*cut, *translator.search_in_detail(lines[2:-1], **asked)]
    assert outputs["count"].numpy().tolist() == [0, *(len(row.hypotheses) for row in expected), 0]
    texts, tokens, links = (decoded(outputs[n]) for n in ("translations", "tokens", "alignments"))
    scores, token_scores = outputs["scores"].numpy(), outputs["token_scores"].numpy()
    flags = outputs["flagged"].numpy()
    assert flags[1, 0] and not flags[2:, 0].all()
    for row, result in enumerate(expected, 1):
        for rank, each in enumerate(result.hypotheses):
            if rank and each.ids.count(3) > 1:  # The graph joins sentences of the same rank.
                continue
            assert flags[row, rank] == bool(FAULTS & {warning.kind for warning in each.warnings})
            assert (texts[row][rank], links[row][rank]) == (each.text, pharaoh(each.links))
            names = list(map(translator.tokenizers.target.token, each.ids))
            assert list(filter(None, tokens[row][rank])) == names
            assert scores[row, rank] == pytest.approx(each.score, abs=1e-4)
            assert token_scores[row, rank, : len(names)] == pytest.approx(
                each.token_scores, abs=1e-4
            )


def test_with_a_length_limit_the_outputs_of_a_split_batch_can_be_joined(exports):
    detailed = tf.saved_model.load(str(exports["words"] / "8")).signatures["detailed"]
    lines, limits = (
        tf.constant(["", "x" * 10**5, *[max(DEV_SOURCES, key=len)] * 3]),
        [0, 0, 2, 0, 99],
    )
    whole, *parts = (
        detailed(text=lines[rows], max_output_length=tf.constant(limits[rows]))
        for rows in (slice(5), slice(1), slice(1, 2), slice(2, 3), slice(3, 5))
    )
    joined = {name: tf.concat([part[name] for part in parts], 0) for name in whole}
    assert decoded(joined["tokens"]) == decoded(whole["tokens"])
    assert np.count_nonzero(decoded(joined["tokens"]), (1, 2)).tolist() == [1, 0, 3, 10, 10]
    np.testing.assert_allclose(joined["token_scores"], whole["token_scores"], atol=1e-4)


def test_the_warm_up_requests_can_be_served(exports, served):
    def fields(message, number):
        parsed = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
        return [field.data for field in parsed if field.field_number == number]

    warmed = []
    path = exports["subwords"] / "8/assets.extra/tf_serving_warmup_requests"
    for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
        (request,) = fields(*fields(record, 6), 1)  # predict_log.request
        (signature,) = fields(*fields(request, 1), 3)  # model_spec.signature_name
        inputs = {
            fields(entry, 1)[0].decode(): tf.constant(
                tf.make_ndarray(tensor_pb2.TensorProto.FromString(*fields(entry, 2)))
            )
            for entry in fields(request, 2)
        }
        outputs = served.signatures[signature.decode()](**inputs)
        # One row fits any max_batch_size.
        assert {len(each) for each in [*inputs.values(), *outputs.values()]} == {1}
        warmed.append(signature.decode())
    assert sorted(warmed) == sorted(served.signatures) == ["detailed", "serving_default"]


def test_the_check_tells_another_translation_or_score(exports, served, translators, monkeypatch):
    monkeypatch.setattr(tf.saved_model, "load", lambda _: served)
    (result,) = translators["subwords"].search_in_detail(LINES[:1], beam_size=4)
    best = result.hypotheses[0]
    agrees = [
        saved_model_agrees(exports["subwords"], LINES[:1], [result._replace(hypotheses=[each])])
        for each in (best, best._replace(text="other"), best._replace(score=best.score - 0.1))
    ]
    assert agrees == [True, False, False]


def test_the_check_is_without_tf32_and_a_failed_one_leaves_nothing(
    translators, tmp_path, monkeypatch
):
    uses_tf32, seen = tf.config.experimental.tensor_float_32_execution_enabled, []
    monkeypatch.setattr(exporting, "write_saved_model", lambda *given: given[2].mkdir() or {})
    monkeypatch.setattr(exporting, "saved_model_agrees", lambda *_: seen.append(uses_tf32()))
    with pytest.raises(UserError, match="did not reproduce"):
        translators["words"].export(tmp_path / "new/export")
    assert not list(tmp_path.iterdir())
    assert (seen, uses_tf32()) == ([False], True)


def test_a_model_that_writes_marks_for_any_line_is_exported(tmp_path):
    translator = Translator.load(DATA / "format-5/spelling")
    assert "[100" in translator.translate(["sister"], protect=False)[0]
    assert translator.export(tmp_path) == tmp_path / "1"
