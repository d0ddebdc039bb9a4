import math
from pathlib import Path

import pytest

from tfaf import UserError, load_config
from tfaf.config import dump_config, flatten, load_config_over, override
from tfaf.config.data import Split
from tfaf.config.loading import presets
from tfaf.config.reference import settings_reference


@pytest.mark.parametrize("name", presets())
def test_each_preset_loads_and_can_be_stored(name, tmp_path):
    config = load_config(name, ["forcing.k=inf", "data.dev.tsv=été #1.tsv"])
    is_for_own_text = name == "small" or name.startswith("transformer") or "finetune" in name
    assert config.search.beam_size == (4 if is_for_own_text else 1)
    assert config.forcing.k == math.inf
    assert config.data.dev.tsv == Path.cwd() / "été #1.tsv"
    (tmp_path / "stored.yaml").write_text(dump_config(config), encoding="utf-8")
    assert load_config(tmp_path / "stored.yaml") == config


def test_the_papers_settings():
    for name, k, length in (("iwslt15_enfr", 3.0, 64), ("iwslt15_envi", 3.5, 80)):
        config = load_config(name)
        assert (config.forcing.k, config.forcing.gamma, config.data.max_length) == (k, 10, length)
        assert (config.model.encoder_layers, config.model.decoder_layers) == (2, 4)
        assert (config.train.label_smoothing, config.forcing.max_share) == (0, None)


def test_files_extend_each_other_and_keep_their_own_paths(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.yaml").write_text("extends: demo\ndata: {train: {source: x, target: y}}")
    (tmp_path / "b.yaml").write_text("extends: base/a.yaml\ndata: {train: {target: z}}\ntrain:\n")
    config = load_config(tmp_path / "b.yaml", ["train.learning_rate=1e-3"])
    assert config.data.train.source == tmp_path / "base/x"
    assert config.data.train.target == tmp_path / "z"
    assert config.train.epochs == load_config("demo").train.epochs
    assert config.train.learning_rate == 0.001


def test_a_file_as_windows_saves_it(tmp_path):
    text = "\ufeffextends: demo\r\ntrain:\r\n\u00a0\u00a0epochs:\u00a07  \r\n\r\n"
    (tmp_path / "my settings.yaml").write_bytes(text.encode())
    assert load_config(tmp_path / "my settings.yaml") == load_config("demo", ["train.epochs=7"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("train.epoch=3", "unknown setting train.epoch; did you mean train.epochs"),
        ("trian.epochs=3", "unknown setting trian.epochs; did you mean train.epochs"),
        ("train.epochs=many", "train.epochs cannot be 'many'"),
        ("train.epochs=true", "train.epochs cannot be True"),
        ("model.dropout=1", "model.dropout cannot be 1; it should be less than 1"),
        ("forcing.gamma=big", "forcing.gamma cannot be 'big'.*number.*auto"),
        ("forcing.k=.nan", "forcing.k cannot be"),
        ("train.epochs", "has no value"),
        ("data.train.source=a", "data.train: give both source and target"),
        ("data.train=a.csv", "data.train cannot be 'a.csv'; name its file"),
        ("data.train.fiel=a", "did you mean data.train.file"),
        ("data.train.0.file=a data.train.0.weight=0", "data.train.0.weight cannot be 0"),
        ("data.train.0.file=a data.train.weight=2", "is a list.* data.train.0.weight"),
        ("data.train.1.file=a", "counted from 0"),
        ("data.train.file=a data.train.columns=en", "two names, or two numbers"),
        ("data.train.file=a data.train.columns=[en,EN]", "one column twice"),
        ("data.train.0.tsv=a data.train.0.alignments=b data.train.1.tsv=c", "give them for all"),
        ("data.dev.file=a data.dev.weight=2", "only training text"),
        ("data.extra_tests.dev.file=a", "cannot be named 'dev'"),
        ("train.max_steps=1.5e0", "train.max_steps cannot be 1.5"),
        ("data.encoding=klingon", "unknown encoding"),
        ("model.attention=dot", "set model.decoder_size=128"),
        ("model.tie_embeddings=true", "embedding_size equal"),
        ("forcing.teacher=tied model.dropout=0", "never take pass A"),
        ("forcing.teacher=joint forcing.cache_attention=true", "does not change"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(UserError, match=message):
        load_config("demo", overrides.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"train: {epochs: 1}\ntrain: {batch_size: 2}", "line 2: train is set twice"),
        (b"seed: 1\n# caf\xe9", "line 2: not utf-8 text; save settings"),
        (b"train:\n\tepochs: 1", "line 2"),
        (b"- a list", "key: value"),
        (b"extends: bad.yaml", "extends itself"),
        (b"extends: nothing", "neither a settings file nor a preset"),
        (b"seed: !!python/object/apply:os.getpid []", "line 1"),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "bad.yaml")


def test_the_settings_page_is_current():
    page = Path(__file__).parents[2] / "docs/settings.md"
    assert page.read_text(encoding="utf-8") == settings_reference()


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        *(
            ("text.target_language", word, word)
            for word in ("no", "on", "007", "1e5", "2024-01-01")
        ),
        ("text.source_prefix", "1.10", "1.10"),
        ("text.lowercase", "yes", True),
        ("train.xla", "off", False),
        ("train.max_steps", "1e5", 100_000),
        ("train.max_steps", "2.5E+3", 2500),
        ("data.holdout", "1e3", 1000),
        ("seed", "010", 10),
        ("data.encoding", "1252", "cp1252"),
        ("experiment.seeds", "[1e1, 2]", (10, 2)),
    ],
)
def test_a_settings_type_decides_how_its_value_is_read(key, text, value, tmp_path):
    (tmp_path / "a.yaml").write_text(f"extends: demo\n{key}: {text}")
    config = load_config(tmp_path / "a.yaml")
    assert flatten(config.model_dump())[key] == value
    assert load_config("demo", [f"{key}={text}"]) == config
    (tmp_path / "b.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "b.yaml") == config


def test_text_is_taken_as_typed():
    settings = ["text.source_prefix=translate English to French: ", 'text.target_language="no"']
    config = load_config("demo", [*settings, "data.train={file: 2024, columns: [no, 2]}"])
    assert config.text.source_prefix == "translate English to French: "
    assert config.text.target_language == "no"
    assert (config.data.train.file.name, config.data.train.columns) == ("2024", ("no", 2))


CORPORA = """
extends: demo
data:
  train: [{file: a.csv}, {source: b.en, target: b.fr, weight: 2}]
  extra_tests: {news.2014: {tsv: ../news.tsv}, 2015: {file: c.tmx}}
"""


def test_lists_of_corpora_and_named_tests_can_be_overridden(tmp_path):
    (tmp_path / "a.yaml").write_text(CORPORA)
    changes = ["data.train.1.file=b.tmx", "data.train.2.tsv=d #1", "data.extra_tests.2015=null"]
    data = load_config(tmp_path / "a.yaml", [*changes, "data.extra_tests.ted.file=e: f"]).data
    assert data.train == (
        Split(file=tmp_path / "a.csv"),
        Split(file=Path.cwd() / "b.tmx", weight=2),
        Split(tsv=Path.cwd() / "d #1"),
    )
    assert data.extra_tests == {
        "news.2014": Split(tsv=tmp_path.parent / "news.tsv"),
        "ted": Split(file=Path.cwd() / "e: f"),
    }


def test_a_new_form_replaces_the_inherited_one(tmp_path):
    (tmp_path / "a.yaml").write_text("data: {dev: {file: a.csv, columns: [en, fr]}}")
    config = load_config(tmp_path / "a.yaml", ["data.dev.tsv=b"])
    assert config.data.dev == Split(tsv=Path.cwd() / "b")
    with pytest.raises(UserError, match="or file alone"):
        override(config, ["data.dev.file=c", "data.dev.tsv=d", "data.dev.source=e"])


def test_settings_stored_with_relative_paths_move_with_their_data(tmp_path):
    (tmp_path / "old/run").mkdir(parents=True)
    (tmp_path / "old/a.yaml").write_text(CORPORA)
    config = load_config(tmp_path / "old/a.yaml")
    (tmp_path / "old/run/config.yaml").write_text(dump_config(config, tmp_path / "old/run"))
    assert load_config(tmp_path / "old/run/config.yaml") == config
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert load_config(moved / "run/config.yaml") == load_config(moved / "a.yaml") != config


def test_only_the_users_own_settings_change_a_stored_run(tmp_path):
    stored = load_config("demo", ["model.dropout=0.4", "train.batch_size=7"])
    assert load_config_over(stored, "demo") == stored
    (tmp_path / "a.yaml").write_text("extends: demo\ntrain: {batch_size: 9}")
    (tmp_path / "b.yaml").write_text("extends: a.yaml\nseed: 5")
    assert load_config_over(stored, tmp_path / "b.yaml", ["train.epochs=8"]) == override(
        stored, {"train.batch_size": 9, "seed": 5, "train.epochs": 8}
    )


def test_an_arm_keeps_its_dotted_settings(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "experiment:\n  arms:\n    g0.1: {forcing.gamma: 1e-1, data: {train: {alignments: x}}}\n"
        "    no: {text.target_language: no}\n"
    )
    config = load_config(tmp_path / "a.yaml", ["experiment.arms.no.train.max_steps=1e2"])
    assert config.model_dump()["experiment"]["arms"] == {
        "g0.1": {"forcing.gamma": 0.1, "data.train.alignments": str(tmp_path / "x")},
        "no": {"text.target_language": "no", "train.max_steps": 100},
    }
    (tmp_path / "b.yaml").write_text(dump_config(config, tmp_path))
    assert "alignments: x" in (tmp_path / "b.yaml").read_text()
    assert load_config(tmp_path / "b.yaml") == override(config, []) == config
