"""What XLA is given to compile, and how often."""

import keras
import pytest
import tensorflow as tf

import tfaf
from tests.helpers import TINY_TRANSFORMER, assert_same_arrays, latest, random_batch, tiny_config
from tfaf.config import override
from tfaf.training import step
from tfaf.training.planning.schedule import shape_count

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("without_validation")]


@pytest.fixture
def compiled(monkeypatch):
    """Starts as a new process does, and returns a function that counts the compiled steps."""
    monkeypatch.setattr(step, "_kept", type(step._kept)())
    return lambda: sum(len(each._compiled) for each in step._kept.values())


@pytest.mark.parametrize("method", ["tf", "aaf"])
@pytest.mark.parametrize("preset", ["paper", "small", "transformer_tiny"])
def test_every_loop_has_a_known_trip_count(preset, method):
    config = tfaf.load_config(preset)
    narrow = dict.fromkeys(("embedding_size", "encoder_size", "decoder_size"), 8)
    student, teacher = (
        tfaf.Seq2Seq(12, 12, **config.model.model_dump() | narrow) for _ in range(2)
    )
    terms = config.train.model_dump(include={"guided_alignment", "label_smoothing"})
    model = tfaf.AttentionForcingModel(student, teacher, method, forcing=config.forcing, **terms)
    model.compile("sgd", jit_compile=True)
    source, target = map(tf.constant, random_batch())
    batch = {"source_ids": source, "target_ids": target, "links": tf.zeros([6, 6, 7])}
    compiled = tf.function(model.train_step, jit_compile=True, autograph=False)
    hlo = compiled.experimental_get_compiler_ir(batch)(stage="optimized_hlo")
    loops = [line for line in hlo.splitlines() if " while(" in line]
    assert len(loops) >= 4 * (config.model.type == "recurrent")
    assert [line[-300:] for line in loops if "known_trip_count" not in line] == []


def test_a_second_phase_arm_or_seed_compiles_nothing_and_trains_as_a_first_does(
    compiled, tmp_path, monkeypatch
):
    brief = {"model__decoder_layers": 1, "train__xla": True, "train__max_steps": 2}
    config = tiny_config(tmp_path, **TINY_TRANSFORMER, **brief, forcing__rounds=1)
    tfaf.train(override(config, {"train.method": "tf"}), tmp_path / "tf")
    assert compiled() == 1
    tfaf.train(config, tmp_path / "aaf")
    assert compiled() == 2
    keras.backend.clear_session()  # As an experiment does between its runs.
    changes = {"seed": 2, "forcing.k": 9, "forcing.gamma": 0.5, "train.learning_rate": 0.01}
    tfaf.train(other := override(config, changes), tmp_path / "reused")
    assert compiled() == 2
    monkeypatch.setattr(step.Step, "shared", lambda own, _: own)
    tfaf.train(other, tmp_path / "anew")
    assert_same_arrays(*(latest(tmp_path / name).arrays for name in ("reused", "anew")), 1e-6)


def test_a_short_run_of_the_demo_compiles_at_most_four_steps(compiled, tmp_path, monkeypatch):
    """Its whole plan decides the shapes, and only two updates of each phase are taken."""
    monkeypatch.setattr("tfaf.training.planning.phases.Phase.is_finished", lambda _, p: p.step >= 2)
    changes = {"train.xla": True, "train.validate_steps": 2}
    tfaf.train(tfaf.load_config("demo", changes), tmp_path / "run")
    assert 2 <= compiled() <= 4


def test_the_default_recipe_trains_under_xla_with_one_compiled_step(tmp_path, compiled):
    files = tiny_config(tmp_path).data.model_dump(include={"train", "dev"})
    sizes = dict.fromkeys(("embedding_size", "encoder_size", "decoder_size"), 8)
    brief = {"xla": True, "max_steps": 8, "batch_size": 8}
    changes = {"data": files | {"exclude_scored": False}, "model": sizes, "train": brief}
    tfaf.train(tfaf.load_config("small", changes), tmp_path / "run")
    assert compiled() == 1 and latest(tmp_path / "run", "pretrain").progress.step == 8


def test_more_work_gets_more_shapes():
    assert [shape_count(updates) for updates in (100, 1000, 5000, 20_000, 10**6)] == [1, 2, 3, 4, 8]
