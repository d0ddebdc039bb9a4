import pytest

from tfaf import UserError, load_config
from tfaf.config import override
from tfaf.experiment.arms import plan_arms, with_one_dev_set


def plan(teacher_is_given=False, **experiment):
    config = load_config("demo", {"experiment": {"methods": ["tf"], **experiment}})
    return {arm.name: arm for arm in plan_arms(config, teacher_is_given)}


def test_each_method_is_swept_over_the_values_that_it_reads():
    methods = ["vaf", "aaf", "free_running"]
    arms = plan(methods=methods, k_values=[3, "inf"], gamma_values=[0.1, 1, "auto"])
    gammas = ["-gamma0.1", "", "-gammaauto"]  # The study's own γ keeps the name that it had.
    swept = [f"{name}{gamma}" for name in ("vaf", "aaf-k3", "aaf-kinf") for gamma in gammas]
    assert list(arms) == ["teacher", "tf", *swept, "free_running"]
    forcing = arms["aaf-k3-gamma0.1"].config.forcing
    assert (forcing.k, forcing.gamma) == (3, 0.1)


@pytest.mark.parametrize("teacher_is_given", [False, True])
@pytest.mark.parametrize(
    ("changes", "has_teacher", "starts_from_it"),
    [
        ({"train.label_smoothing": 0.2, "model.dropout": 0.4}, True, True),
        ({"model.decoder_size": 16}, False, False),
        ({"text.vocab_size": 500}, False, False),
        ({"train.label_smoothing": 0.2, "train.pretrain_epochs": 8}, False, False),
        ({"model.decoder_size": 16, "forcing.student_init": "random"}, True, False),
    ],
)
def test_an_arm_pretrains_only_if_it_must_or_asks_to(
    changes, has_teacher, starts_from_it, teacher_is_given
):
    arm = plan(teacher_is_given, arms={"mine": changes})["mine"]
    assert (arm.has_teacher, arm.starts_from_teacher) == (has_teacher, starts_from_it)
    assert arm.config == override(arm.config, changes)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("up/down", {"forcing.k": 1}, "cannot name an arm's folder"),
        ("_hidden", {"forcing.k": 1}, "cannot name an arm's folder"),
        ("TF", {"forcing.k": 1}, "arms.TF: another run has this name"),
        ("teacher", {"forcing.k": 1}, "another run has this name"),
        ("mine", {"forcing.gama": 1}, "arms.mine: unknown setting forcing.gama; did you mean"),
        ("mine", {"seed": 7}, "seed must be the same for all arms"),
        ("mine", {"evaluation.lowercase": True}, "must be the same for all arms"),
        ("mine", {"train.method": "tf", "forcing.k": 1}, "method=tf does not read forcing.k;"),
        ("mine", {"minimum_risk.samples": 8}, "method=aaf does not read minimum_risk.samples;"),
        (
            "mine",
            {"train.method": "minimum_risk", "train.consistency": 1},
            "method=minimum_risk does not read train.consistency;",
        ),
        ("mine", {"train.epochs": 0}, "raise train.epochs"),
        ("mine", {"train.pretrain_epochs": 0}, "needs a trained teacher"),
    ],
)
def test_an_arm_that_cannot_be_compared_is_refused_before_any_training(name, changes, message):
    with pytest.raises(UserError, match=message):
        plan(arms={name: changes})


def test_source_text_alone_gives_no_references_to_compare_with():
    own = {"data.corpus": None, "data.monolingual": "talks.en", "data.holdout": 10}
    with pytest.raises(UserError, match="needs parallel text beside"):
        plan_arms(load_config("demo", own), teacher_is_given=True)


def test_all_seeds_set_the_same_pairs_aside():
    own = {"data.corpus": None, "data.train.tsv": "pairs.tsv", "data.holdout": 10, "seed": 5}
    config = with_one_dev_set(load_config("demo", own))
    assert {arm.config.data.holdout_seed for arm in plan_arms(config)} == {5}
    assert with_one_dev_set(load_config("demo")).data.holdout_seed is None
