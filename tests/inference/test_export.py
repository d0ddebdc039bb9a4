import json
import shutil
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tests.helpers import DEV_SOURCES, STORED, run_process
from tfaf import Translator, UserError
from tfaf.inference import export as exporting

LINES = [*DEV_SOURCES, "", " \u00a0", "Tie\u0302\u0301ng <s>\n😀"]
CLIENT = """
import json, sys
sys.modules["tfaf"] = None
import tensorflow as tf, tensorflow_text
served = tf.saved_model.load(sys.argv[1])
outputs = served.signatures["serving_default"](text=tf.constant(json.load(sys.stdin)))
texts = [text.decode() for text in outputs["translation"].numpy()]
print(json.dumps([texts, outputs["score"].numpy().tolist()]))
"""


@pytest.mark.parametrize(
    ("kind", "flags", "options"),
    [
        ("words", ["--replace_unknown"], {"replace_unknown": True}),
        ("subwords", ["--beam_size=4"], {"beam_size": 4}),
    ],
)
def test_a_moved_export_serves_without_tfaf_or_its_run(
    kind, flags, options, translators, tfaf, tmp_path
):
    run = shutil.copytree(STORED / kind, tmp_path / "run")
    (tmp_path / "first/7").mkdir(parents=True)
    assert tfaf("export", f"--model={run}", f"--output_dir={tmp_path}/first", *flags).endswith(
        "/8\n"
    )
    shutil.rmtree(run)
    moved = shutil.move(tmp_path / "first", tmp_path / "déplacé ici")
    expected = [row[0] for row in translators[kind].search(LINES, **options)]

    client = run_process([sys.executable, "-c", CLIENT, moved / "8"], input=json.dumps(LINES))
    assert client.returncode == 0, client.stderr
    texts, scores = json.loads(client.stdout)
    assert texts == [each.text for each in expected]
    assert texts[-3:-1] == ["", ""]
    np.testing.assert_allclose(scores, [each.score for each in expected], atol=1e-4)
    assert Translator.load(moved).translate(LINES) == texts

    stored = tf.train.list_variables(str(moved / "8/variables/variables"))
    weights = sum(int(np.prod(shape)) for name, shape in stored if "VARIABLE_VALUE" in name)
    assert weights == translators[kind].graph.network.count_params()
    proto = saved_model_pb2.SavedModel.FromString((moved / "8/saved_model.pb").read_bytes())
    nodes = [n for f in proto.meta_graphs[0].graph_def.library.function for n in f.node_def]
    assert not [n.op for n in nodes if "PyFunc" in n.op or "Cudnn" in n.op or "GPU" in n.device]


def test_a_server_survives_empty_huge_and_undecodable_requests():
    loaded = tf.saved_model.load(str(STORED / "export/1"))
    serve = loaded.signatures["serving_default"]
    assert serve(text=tf.constant([], tf.string))["translation"].shape == [0]
    assert serve(text=tf.constant([b"caf\xe9"]))["translation"].shape == [1]
    for text, limit in (("x" * 10**7, "50000 characters"), ("z " * 5000, "4096 tokens")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{limit}.*\[1\]"):
            serve(text=tf.constant(["fine", text]))


def test_an_export_that_disagrees_is_not_kept(translators, tmp_path, monkeypatch):
    monkeypatch.setattr(
        exporting, "_serve", lambda _, text, __: {"translation": text, "score": 0.0}
    )
    with pytest.raises(UserError, match="did not reproduce"):
        exporting.export(translators["words"], tmp_path)
    assert not list(tmp_path.iterdir())
