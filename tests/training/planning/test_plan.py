"""What a run will do. Nothing here trains."""

import sys

import pytest

from tests.helpers import STORED, STORED_TRANSFORMER, run_process, write_lines
from tfaf import load_config
from tfaf.config import dump_config
from tfaf.machine import cpu_has_bfloat16
from tfaf.storage.migrations import load_stored_config
from tfaf.storage.run import Role
from tfaf.training.planning.phases import Origin, plan_phases
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.references import CachedAttention

RANDOM, GIVEN = Origin.RANDOM, Origin.GIVEN
PRETRAINING, STUDENT = Origin.PRETRAINING, Origin.STUDENT


def test_planning_needs_no_tensorflow(tmp_path):
    script = (
        "import sys; sys.modules['tensorflow'] = None; "
        "from tfaf.training.planning.plan import plan_run; "
        "print(plan_run(sys.argv[1], 'small', init_from=sys.argv[2]).phases.main.teacher)"
    )
    assert (
        run_process([sys.executable, "-c", script, tmp_path, STORED / "words"]).stdout == "None\n"
    )


@pytest.mark.parametrize(
    ("role", "changes", "expected"),
    [
        (None, [], (RANDOM, PRETRAINING, PRETRAINING)),
        (None, ["train.pretrain_epochs=0", "forcing.teacher=tied"], (RANDOM, RANDOM, STUDENT)),
        (None, ["train.pretrain_epochs=0", "forcing.teacher=joint"], (RANDOM, RANDOM, RANDOM)),
        (None, ["forcing.reference=alignments"], (RANDOM, PRETRAINING, None)),
        (Role.TEACHER, [], (RANDOM, GIVEN, GIVEN)),
        (Role.TEACHER, ["forcing.student_init=random"], (RANDOM, RANDOM, GIVEN)),
        (Role.INIT_FROM, [], (GIVEN, PRETRAINING, PRETRAINING)),
        (Role.INIT_FROM, ["train.pretrain_epochs=0"], (GIVEN, GIVEN, GIVEN)),
    ],
)
def test_where_weights_come_from(role, changes, expected):
    pretrain, main = plan_phases(load_config("demo", changes), role)
    assert (pretrain.first_weights, main.first_weights, main.teacher) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (["train.method=aaf"], (None, True)),
        (["train.method=aaf", "train.guided_methods=tf"], (None, False)),
        (["train.method=minimum_risk"], (None, False)),
        (["train.method=professor_forcing"], (None, True)),
        (
            ["train.method=vaf", "forcing.cache_attention=true"],
            (CachedAttention, True),
        ),
    ],
)
def test_guidance_joins_every_method_that_can_take_it(changes, expected):
    pretrain, main = plan_phases(load_config("small", changes))
    assert pretrain.reads_links
    assert (main.reference, main.reads_links) == expected


def test_released_settings_go_on_guiding_only_teacher_forcing(tmp_path):
    config = load_config("small", ["train.method=aaf"])
    lines = [line for line in dump_config(config).splitlines() if "guided_methods" not in line]
    assert not plan_phases(load_stored_config(write_lines(tmp_path / "c", lines))).main.reads_links


@pytest.mark.parametrize(
    ("changes", "teacher", "expected"),
    [
        (["forcing.k=3"], None, ["train.method=tf does not read forcing.k."]),
        (["forcing.k=3", "train.method=aaf"], None, []),
        (["forcing.k=3", "train.epochs=0"], None, ["nothing reads forcing.k."]),
        (["train.method=minimum_risk", "train.consistency=1"], None, ["read train.consistency."]),
        (
            ["train.guided_alignment=0", "data.train={tsv: a, alignments: b}"],
            None,
            ["does not read data.train.alignments."],
        ),
        ([], STORED_TRANSFORMER, ["random weights, since it differs in model.type", "teaches no"]),
    ],
)
def test_a_new_run_warns_of_what_has_no_effect(changes, teacher, expected, tmp_path):
    warnings = plan_run(tmp_path, None, changes, teacher).warnings()
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


@pytest.mark.parametrize(
    ("phase", "settings", "expected"),
    [
        ("pretrain", {}, [0.25, 0.5, 1, 0.5]),
        ("pretrain", {"after_warmup": "constant", "main_warmup_steps": 0}, [0.25, 0.5, 1, 1]),
        ("main", {}, [0.125, 0.25, 0.5, 0.25]),
        ("main", {"main_warmup_steps": 0, "main_learning_rate": 0.1}, [0.1] * 4),
    ],
)
def test_warm_up_and_decay(phase, settings, expected):
    config = load_config("demo", {"train": {"learning_rate": 1, "warmup_steps": 4, **settings}})
    planned = getattr(plan_phases(config), phase)
    assert [planned.learning_rate(0, step) for step in (0, 1, 3, 15)] == expected


@pytest.mark.parametrize(("cores", "lanes"), [(1, 1), (3, 3), (64, 4)])
def test_auto_follows_the_machine_until_a_run_has_begun(cores, lanes, stored_run, monkeypatch):
    monkeypatch.setattr("tfaf.machine.usable_cores", lambda: cores)
    changes = ["train.precision=auto", "train.lanes=auto"]
    new = plan_run(stored_run.with_name("new"), "demo", changes).on_device(has_bfloat16=False)
    assert new.config.train.lanes == lanes
    begun = plan_run(stored_run, None, changes).on_device(True, on_gpu=True).config.train
    assert (begun.lanes, begun.precision) == (2, "float32")


@pytest.mark.parametrize(
    ("preset", "has_bfloat16", "on_gpu", "expected"),
    [
        ("transformer_base", True, False, "mixed_bfloat16"),
        ("transformer_base", False, True, "float32"),
        ("small", True, False, "mixed_bfloat16"),
        ("transformer_tiny", True, False, "float32"),
        ("transformer_tiny", True, True, "mixed_bfloat16"),
        ("paper", True, True, "float32"),
    ],
)
def test_presets_take_bfloat16_where_it_gains(preset, has_bfloat16, on_gpu, expected, tmp_path):
    plan = plan_run(tmp_path, preset).on_device(has_bfloat16, on_gpu)
    assert plan.phases.main.config.train.precision == expected


def test_bfloat16_is_found_among_the_processors_instructions(tmp_path):
    assert cpu_has_bfloat16(write_lines(tmp_path / "new", ["flags : avx2 avx512_bf16"]))
    assert not cpu_has_bfloat16(write_lines(tmp_path / "old", ["flags : avx2 avx512f"]))
    assert not cpu_has_bfloat16(tmp_path / "not Linux")
