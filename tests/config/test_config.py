import math
from pathlib import Path

import pytest

from tfaf import UserError, load_config
from tfaf.config import dump_config
from tfaf.config.loading import presets
from tfaf.config.reference import settings_reference


@pytest.mark.parametrize("name", presets())
def test_each_preset_loads_searches_greedily_and_can_be_stored(name, tmp_path):
    config = load_config(name, ["forcing.k=inf", "data.dev.tsv=été #1.tsv"])
    assert config.search.beam_size == 1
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
