"""One model for English with French and a made-up language, in both directions."""

import json
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf
import yaml

from tests.helpers import (
    DEMO,
    TINY_TRANSFORMER,
    assert_same_arrays,
    in_cipher,
    latest,
    link_attention,
    log_rows,
    scalars_of,
    tiny_config,
    two_languages,
    write_lines,
)
from tfaf import Translator, UserError, load_config, train
from tfaf.config import dump_config, override
from tfaf.config.search_options import PLAIN, Rewards
from tfaf.data.encoded import EncodedCorpus
from tfaf.serving.api import Settings, create_app
from tfaf.serving.batching import Batcher
from tfaf.serving.turns import search_in_turns
from tfaf.storage.names import find_model
from tfaf.text.readers.languages import Languages
from tfaf.training.planning.inputs import Inputs
from tfaf.training.planning.plan import plan_run

pytestmark = pytest.mark.integration

DIRECTIONS = [("en", "fr"), ("en", "hch"), ("fr", "en"), ("hch", "en")]
SENTENCES = {
    "en": [source for source, _ in DEMO["test"]],
    "fr": [target for _, target in DEMO["test"]],
    "hch": [in_cipher(target) for _, target in DEMO["test"]],
}
WORDS = {code: set(re.findall(r"\w+", " ".join(own).lower())) for code, own in SENTENCES.items()}
PARAGRAPHS = {
    code: [" ".join(own[n : n + 2]) for n in (0, 2, 4)] for code, own in SENTENCES.items()
}


def languages_in(paragraph):
    """The language of each sentence: the one that has most of its words."""
    sentences = (re.findall(r"\w+", each.lower()) for each in re.split(r"(?<=[.?!]) ", paragraph))
    return {max(WORDS, key=lambda code: sum(w in WORDS[code] for w in own)) for own in sentences}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("directions")
    settings = {
        "data": {**two_languages(folder), "both_directions": True},
        "text.vocab_size": 700,
        "model": {"embedding_size": 32, "encoder_size": 32, "decoder_size": 32},
        "train": {"pretrain_epochs": 7, "learning_rate": 0.02, "lanes": 1, "subword_sampling": 0},
    }
    return train(load_config("small", settings), folder / "run").run_dir


@pytest.fixture(scope="module")
def translator(run):
    return Translator.load(run)


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_every_sentence_of_a_paragraph_has_the_language_that_was_asked(translator, source, target):
    assert translator.directions == DIRECTIONS
    found = translator.translate(PARAGRAPHS[source], source_language=source, target_language=target)
    assert [languages_in(each) for each in found] == [{target}] * 3
    assert not any("⟦" in each for each in found)


def test_each_language_has_its_own_spelling(translator):
    french, made_up = (translator.in_direction("en", e).vocabularies.target for e in ("fr", "hch"))
    assert french.spelling.capitals and not made_up.spelling.capitals


def test_a_typed_tag_is_text(translator):
    source = translator.in_direction("en", "fr").vocabularies.source
    assert source.tokens.index("⟦hch⟧") not in source.encode(["⟦hch⟧ The cat"]).values


def test_the_commands_take_the_direction_from_their_flags(run, translator, tfaf, tmp_path):
    source = write_lines(tmp_path / "in.txt", PARAGRAPHS["en"])
    found = tfaf("translate", f"--model={run}", f"--input={source}", "--target_language=hch")
    assert found.splitlines() == translator.translate(PARAGRAPHS["en"], target_language="hch")

    source = write_lines(tmp_path / "a", SENTENCES["en"][:3])
    target = write_lines(tmp_path / "b", SENTENCES["fr"][:3])
    files = f"--model={run}", f"--source={source}", f"--target={target}"
    right, wrong = (
        sum(map(float, tfaf("score", *files, f"--target_language={code}").split()))
        for code in ("fra", "hch")
    )
    assert right > wrong
    tfaf("align", *files, "--target_language=fr", f"--output_dir={tmp_path}/out", "--pictures=1")
    assert "⟦" not in (tmp_path / "out/index.html").read_text("utf-8")

    plain = "--beam_size=1", "--nosplit_sentences", "--norepair"
    scores = tfaf("evaluate", f"--model={run}", "--source_language=hch", "--json", *plain)
    logged = [row["dev_chrf/hch-en"] for row in log_rows(run) if "dev_chrf" in row]
    assert json.loads(scores)["chrf"] in logged


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "en → fr, en → hch, fr → en, hch → en"),
        (["--target_language=en"], "--target_language: fr → en, hch → en"),
        (
            ["--source_language=fr", "--target_language=hch"],
            "not translate from fr into hch; it has en → fr",
        ),
    ],
)
def test_an_unclear_choice_lists_the_directions(run, tfaf, flags, message):
    assert message in tfaf("translate", f"--model={run}", *flags, fails=True)


def test_python_refuses_an_unclear_choice_too(translator, tmp_path):
    for call in (
        lambda: translator.translate(["a"]),
        lambda: translator.score(["a"], ["b"]),
        lambda: list(translator.align(["a"], ["b"])),
        lambda: translator.export(tmp_path),
    ):
        with pytest.raises(UserError, match="choose a direction"):
            call()


def test_each_direction_is_scored_apart(run):
    row = log_rows(run)[-1]
    own = [row[f"dev_chrf/{source}-{target}"] for source, target in DIRECTIONS]
    assert len(set(own)) == 4 and row["dev_chrf"] == pytest.approx(np.mean(own))
    shown = scalars_of(run / "tensorboard/pretrain", "dev/chrf/hch-en")
    assert shown[row["step"]] == pytest.approx(own[-1])
    assert {row["phase"] for row in log_rows(run)} == {"pretrain"}


def test_no_word_is_linked_to_a_tag(run):
    corpus = EncodedCorpus(run / "cache/pairs")
    rows = list(range(0, len(corpus.lengths), 50))
    weights = link_attention(corpus, rows, (len(rows), *corpus.lengths.max(axis=0)))
    assert not weights[..., 0].any() and weights[..., 1].any()
    ends = weights[np.arange(len(rows)), *(corpus.lengths[rows] - 1).T[::-1]]
    assert np.all(ends == 1)


def test_the_server_lists_and_serves_every_direction(translator):
    def search(texts, **options):
        return search_in_turns(translator, texts, **options)

    settings = Settings(None, None, 5000, 4, directions=translator.directions)
    client = create_app(Batcher(search, 64), settings).test_client()
    listed = {each["code"]: each["targets"] for each in client.get("/languages").json}
    assert listed == {"en": ["fr", "hch"], "fr": ["en"], "hch": ["en"]}
    for source, target in [*DIRECTIONS, ("auto", "hch")]:
        texts = PARAGRAPHS.get(source, PARAGRAPHS["en"] * 9)  # The long request takes turns.
        answer = client.post("/translate", json={"q": texts, "source": source, "target": target})
        assert set.union(*map(languages_in, answer.json["translatedText"])) == {target}
    refusal = client.post("/translate", json={"q": "a", "source": "auto", "target": "en"})
    assert refusal.status_code == 400 and "fr → en, hch → en" in refusal.json["error"]
    refusal = client.post("/translate", json={"q": "a", "source": "x" * 5000, "target": "en"})
    assert refusal.status_code == 400 and "codes of languages" in refusal.json["error"]


def test_the_serve_command_needs_no_default_direction(run, translator, tfaf, monkeypatch):
    answers = []

    def one_request(_, batcher, settings, __):
        fields = {"q": PARAGRAPHS["hch"], "source": "hch", "target": "en"}
        answer = create_app(batcher, settings).test_client().post("/translate", json=fields)
        answers.extend(answer.json["translatedText"])
        batcher.close()

    monkeypatch.setattr("tfaf.serving.server.serve", one_request)
    tfaf("serve", f"--model={run}", "--port=0")
    assert answers == translator.translate(PARAGRAPHS["hch"], source_language="hch")


def test_links_and_a_saved_copy_keep_their_direction(translator, tmp_path):
    pairs, own = (SENTENCES["hch"][:3], SENTENCES["en"][:3]), translator.in_direction("hch", "en")
    assert list(translator.align(*pairs, source_language="hch")) == list(own.align(*pairs))
    own = own.with_engine(own.engine)  # A copy, so that other tests get no rewards.
    own.fitted = {"hch-en": Rewards(1.2, 0.2)}
    saved = Translator.load(own.save(tmp_path / "saved"))
    assert saved.rewards == own.rewards and saved.directions == DIRECTIONS
    assert saved.score(*pairs) == pytest.approx(own.score(*pairs), abs=1e-4)
    other = SENTENCES["en"][:3], SENTENCES["fr"][:3]
    expected = translator.score(*other, target_language="fr")
    assert saved.score(*other, source_language="en", target_language="fr") == pytest.approx(
        expected, abs=1e-4
    )


def test_prepare_reports_each_direction(run, tfaf):
    printed = tfaf("prepare", f"--config={run}/config.yaml")
    assert re.findall(r"== (\w+)-(\w+) ==", printed) == DIRECTIONS
    assert "shared by both sides" in printed and "dev hch-en: the reverse of" in printed


@pytest.fixture(scope="module")
def ensemble(run, tmp_path_factory):
    """Two checkpoints of the run with rewards, and their export into the made-up language."""
    translator = Translator.load([run, f"{run}:latest"])
    translator.fitted = {"en-hch": Rewards(1.2, 0.2, 0.1, 0.1, opposite=0.4)}
    return translator, translator.export(tmp_path_factory.mktemp("export"), target_language="hch")


def test_an_export_serves_its_direction_with_the_whole_search(ensemble):
    translator, folder = ensemble
    served = tf.saved_model.load(str(folder)).signatures["serving_default"]
    assert list(served.structured_input_signature[1]) == ["text"]
    found = [
        each.decode() for each in served(text=tf.constant(PARAGRAPHS["en"]))["translation"].numpy()
    ]
    own = translator.in_direction("en", "hch")
    assert found == own.translate(PARAGRAPHS["en"], repair=False, rewards=own.rewards)
    assert [languages_in(each) for each in found] == [{"hch"}] * 3

    opened = Translator.load(folder)
    assert opened.rewards == own.rewards and opened.directions == DIRECTIONS
    pair = SENTENCES["fr"][:2], SENTENCES["en"][:2]
    expected = translator.score(*pair, source_language="fr")
    assert opened.score(*pair, source_language="fr") == pytest.approx(expected, abs=1e-4)


def test_the_card_tells_all_but_sentences_and_paths(ensemble, run, monkeypatch, capsys):
    _, folder = ensemble
    card = (folder / "README.md").read_text("utf-8")
    header = yaml.safe_load(card.split("---\n")[1])
    assert (header["language"], header["pipeline_tag"]) == (["en", "fr", "hch"], "translation")
    (result,) = header["model-index"][0]["results"]
    assert f"| dev | 20 | {result['metrics'][0]['value']:.2f} |" in card
    assert "tok:13a" in card and "nc:6" in card and "ensemble of 2" in card
    assert re.search(r"trained on \d+ pairs of `en-hch`", card)
    assert str(run.parent) not in card and run.parent.name not in card
    assert not any(sentence in card for pair in DEMO["train"] for sentence in pair)
    monkeypatch.chdir(folder)
    exec(re.search(r"```python\n(.*?)```", card, re.S)[1], {})
    assert capsys.readouterr().out.strip()


def test_a_fine_tune_keeps_the_old_directions_and_gains_one(run, tmp_path, without_validation):
    rows = ["fr\tshp", *(f"{fr}\t{en[::-1]}" for en, fr in DEMO["train"][:60])]
    settings = {"data.train.file": write_lines(tmp_path / "new.tsv", rows), "data.holdout": 0}
    settings |= {"train.max_steps": 1, "train.lanes": 1, "train.learning_rate": 1e-9}
    train(load_config("small", settings), tmp_path / "new", init_from=run)
    new, lines = Translator.load(tmp_path / "new"), SENTENCES["hch"][:4]
    assert new.directions == [("fr", "shp"), *DIRECTIONS]
    assert new.vocabularies.source.opening == (new.vocabularies.source.tokens.index("⟦shp⟧"),)
    old = Translator.load(run).translate(lines, source_language="hch", beam_size=1)
    assert new.translate(lines, source_language="hch", beam_size=1) == old


def test_a_fine_tune_of_a_known_direction_keeps_the_words_that_it_knew(run, tmp_path):
    rows = ["en\tfr", *(f"The zebra {n} sleeps.\tLe zèbre {n} dort." for n in range(12))]
    settings = {"data.train.file": write_lines(tmp_path / "new.tsv", rows), "data.holdout": 0}
    plan = plan_run(tmp_path / "new", load_config("small", settings), init_from=run)
    inputs = Inputs.check(plan)
    known = inputs.given.fitted_to(plan, inputs.text).tokenizers.vocabularies.source.names.known
    assert {"zebra", "cat"} <= known


def tiny_with_two_languages(folder, **changes):
    data = two_languages(folder, pairs=24, scored=3)
    config = tiny_config(folder, data__train=data["train"], data__dev=data["dev"], **changes)
    return override(config, {"train.max_steps": 2, "train.guided_alignment": 0.3})


@pytest.mark.parametrize(
    ("method", "network"), [("aaf", TINY_TRANSFORMER), ("minimum_risk", {})], ids=["aaf", "risk"]
)
def test_other_methods_and_networks_read_each_pairs_own_direction(method, network, tmp_path):
    config = tiny_with_two_languages(tmp_path, train__method=method, **network)
    train(config, tmp_path / "run")
    assert latest(tmp_path / "run").progress.step == 2
    translator, pair = Translator.load(tmp_path / "run"), (["The cat"], ["Le chat"])
    assert translator.score(*pair, target_language="fr") != translator.score(
        *pair, target_language="hch"
    )


def test_a_run_resumes_with_the_users_own_list_and_teaches(tmp_path, without_examples):
    config = tiny_with_two_languages(tmp_path, train__epochs=0)
    train(override(config, {"train.max_steps": 1}), tmp_path / "run")
    train(config, tmp_path / "run")
    train(config, tmp_path / "whole")
    assert_same_arrays(*(latest(tmp_path / e, "pretrain").arrays for e in ("run", "whole")))

    one = override(config, {"train.epochs": 1, "train.max_steps": 1})
    one = override(one, {f"data.{e}": [dict(getattr(one.data, e)[1])] for e in ("train", "dev")})
    train(one, tmp_path / "student", teacher=tmp_path / "run")
    student = Translator.load(tmp_path / "student")
    tag = student.vocabularies.source.tokens.index("⟦hch⟧")
    stored = latest(tmp_path / "student").architectures
    assert stored["teacher"]["source_prefix_ids"] == stored["student"]["source_prefix_ids"] == [tag]


def test_an_experiment_scores_the_default_direction(tmp_path, tfaf, without_examples):
    config = tiny_with_two_languages(tmp_path, experiment={"methods": ["tf"], "seeds": [1]})
    (tmp_path / "study.yaml").write_text(dump_config(config), "utf-8")
    command = "experiment", f"--config={tmp_path}/study.yaml", f"--run_dir={tmp_path}/study"
    assert "en-fr, en-hch" in tfaf(*command, fails=True)
    tfaf(*command, "--set=text.source_language=en", "--set=text.target_language=hch")
    scored = (tmp_path / "study/translations/dev/seed-1/tf.txt").read_text("utf-8").splitlines()
    sources = [source for source, _ in DEMO["dev"][:3]]
    model = Translator.load(tmp_path / "study/seed-1/tf")
    assert scored == model.translate(sources, target_language="hch", **PLAIN)


def test_back_translation_is_one_command_that_resumes(tmp_path, monkeypatch, without_examples):
    pairs = DEMO["train"]
    texts = [target for _, target in pairs[100:130]]
    monolingual = write_lines(tmp_path / "text.fr", [*texts, texts[0], pairs[0][1].upper()])
    config = tiny_config(tmp_path, data__target_monolingual=str(monolingual), train__epochs=0)
    config = override(config, {"train.pretrain_epochs": 6, "train.learning_rate": 0.05})
    run, folder = tmp_path / "run", tmp_path / "run/back-translation"

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tfaf.training.planning.back_translation.translate_on", stop)
        train(config, run)
    reverse_log = (folder / "reverse/metrics.jsonl").read_bytes()
    assert find_model(folder / "reverse").config.text.target_language == "en"
    assert train(config, run).trained
    assert (folder / "reverse/metrics.jsonl").read_bytes() == reverse_log

    rows = [e.split("\t") for e in (folder / "synthetic.tsv").read_text("utf-8").splitlines()]
    assert [row[0] for row in rows] == list(dict.fromkeys(texts))  # No dev sentence is among them.
    corpus, tokens = (
        EncodedCorpus(run / "cache/pairs"),
        Translator.load(run).vocabularies.source.tokens,
    )
    marked = [
        tokens[corpus.sides[0][row][0]] == "⟦synthetic⟧" for row in range(len(corpus.lengths))
    ]
    assert not any(marked[:43]) and all(marked[43:]) and 0 < sum(marked) <= len(rows)

    shutil.rmtree(folder / "reverse")
    assert not train(config, run).trained
    write_lines(monolingual, texts[1:])
    with pytest.raises(UserError, match=r"data.target_monolingual is not what it started with"):
        train(config, run)


def test_back_translation_finds_each_files_direction(tmp_path, without_examples):
    monolingual = write_lines(tmp_path / "text.hch", SENTENCES["hch"][:5])
    train(
        tiny_with_two_languages(
            tmp_path, data__target_monolingual=str(monolingual), train__epochs=0
        ),
        tmp_path / "run",
    )
    assert (tmp_path / "run/back-translation/synthetic.en-hch.tsv").read_text("utf-8").count(
        "\n"
    ) == 5
    assert Translator.load(tmp_path / "run/back-translation/reverse").directions == [
        Languages("hch", "en")
    ]
    unnamed = write_lines(tmp_path / "text.txt", ["a"])
    with pytest.raises(UserError, match=r"language of .*text.txt is unclear"):
        train(
            tiny_with_two_languages(tmp_path, data__target_monolingual=str(unnamed)),
            tmp_path / "other",
        )
