import collections
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import write_lines
from tfaf import UserError, load_config
from tfaf.config import dump_config, override
from tfaf.data.batching import Batcher
from tfaf.data.encoded import EncodedCorpus, encode_corpus, encode_pairs
from tfaf.data.parallel import Removed
from tfaf.data.vocabularies import make_vocabularies
from tfaf.text.preparation import Preparation
from tfaf.training.planning.plan import plan_run
from tfaf.training.planning.splits import (
    find_extra_tests,
    find_held_out,
    find_split,
    find_training_text,
    record_selection,
)

UNIQUE = [(f"s{n}", f"t{n}") for n in range(100)]


def table(path, pairs):
    return {"tsv": write_lines(path, map("\t".join, pairs))}


def configure(train, **data):
    settings = {"train": train, "corpus": None, "holdout": 0, **data}
    return load_config("demo", {"data": settings, "text.tokenizer": "whitespace"})


def split(config):
    return [list(find_split(config, name).pairs()) for name in ("train", "dev")]


def test_a_dev_set_is_set_aside_by_seed_and_nothing_is_lost(tmp_path):
    pairs = [*UNIQUE, *((f"S{n}", "other") for n in range(50))]
    files = table(tmp_path / "a", pairs)
    train, dev = split(configure(files, holdout="auto"))
    assert len(dev) == 10
    assert sorted(train + dev) == sorted(pairs)
    assert not {s.lower() for s, _ in train} & {s.lower() for s, _ in dev}
    assert split(configure(files, holdout=10, holdout_seed=1))[1] == dev
    assert split(configure(files, holdout=10, holdout_seed=2))[1] != dev
    # Stored runs depend on this choice.
    assert [source for source, _ in dev[:3]] == ["s51", "s56", "s66"]


def test_a_held_out_source_leaves_the_training_text_with_all_its_translations(tmp_path):
    files = table(tmp_path / "a", [(s, t + end) for s, t in UNIQUE[:5] for end in "ab"])
    train, dev = split(configure(files, holdout=2))
    assert (len(train), len(dev)) == (6, 2)
    assert not {s for s, _ in train} & {s for s, _ in dev}
    assert find_split(configure(files, holdout="auto"), "dev") is None
    with pytest.raises(UserError, match=r"holdout=5 leaves nothing.* 5 different sources"):
        split(configure(files, holdout=5))


def test_the_dev_set_comes_from_every_corpus_and_leaves_training_in_both_directions(tmp_path):
    repeated = [(f"r{n}", f"u{n}{end}") for n in range(50) for end in "ab"]
    corpora = [table(tmp_path / "a", UNIQUE), table(tmp_path / "b", repeated)]
    dev = split(configure(corpora, holdout=15))[1]
    assert [source[0] for source, _ in dev] == ["s"] * 10 + ["r"] * 5

    corpora[1] = {**corpora[0], "columns": [2, 1]}
    train, dev = split(configure(corpora, holdout=10))
    assert not {pair[::-1] for pair in dev} & set(train)
    given = table(tmp_path / "dev", UNIQUE[:1])
    assert len(split(configure(corpora, dev=given, deduplicate=True))[0]) == 198


def test_tables_without_columns_take_the_direction_of_the_training_text(tmp_path):
    forward = {"file": write_lines(tmp_path / "a.csv", ["en,fr", "Yes,Oui"])}
    backward = {"file": write_lines(tmp_path / "b.csv", ["French,English", "Non,No"])}
    files = {
        "source": write_lines(tmp_path / "c.fr", ["Va"]),
        "target": write_lines(tmp_path / "c.en", ["Go"]),
    }
    yes, no = ("Yes", "Oui"), ("No", "Non")
    assert split(configure([forward, backward], dev=backward)) == [[yes, no], [no]]
    assert split(configure([forward, files], dev=forward))[1] == [yes[::-1]]
    assert split(configure(forward, dev={**backward, "columns": [1, 2]}))[1] == [no[::-1]]
    assert find_split(load_config("demo", {"data.test": backward}), "test").first_pair() == no


@pytest.mark.parametrize("has_record", [True, False])
def test_a_new_test_set_leaves_a_runs_training_text_as_it_was(has_record, tmp_path, caplog):
    def with_test(name, pairs):
        test = table(tmp_path / name, pairs)
        return configure(table(tmp_path / "a", UNIQUE), test=test, deduplicate=True, holdout=5)

    first = with_test("old", UNIQUE[:2])
    before = split(first)
    (tmp_path / "config.yaml").write_text(dump_config(first))
    if has_record:
        record_selection(first, tmp_path, resumes=False)
        assert not caplog.text
    config = with_test("old" if has_record else "new", before[0][:3])
    assert split(config) != before
    for _ in range(2):
        assert [list(find_split(config, n, tmp_path).pairs()) for n in ("train", "dev")] == before
        record_selection(config, tmp_path, resumes=True)
    assert "3 pairs of the new test set" in caplog.text


def test_protect_masks_the_training_pairs_and_leaves_the_dev_set_as_typed(tmp_path):
    pairs = [(f"<b>Dear</b> {{name}}, s{n}: %d", f"%d, t{n} : {{name}}") for n in "abc"]
    files = table(tmp_path / "a", pairs)
    _, dev = split(configure(files, holdout=1, protect=True))
    assert dev[0] in pairs
    kept = [n for n, pair in zip("abc", pairs, strict=True) if pair not in dev]

    def prepared(config):
        config = override(config, {"text.carry_names": False, "text.tokenizer": "whitespace"})
        text = find_training_text(config)
        preparation = Preparation.for_training(make_vocabularies(config, text), config.data.protect)
        return list(zip(*encode_pairs(list(text.pairs()), preparation, text)[0], strict=True))

    expected = [(f"Dear [1], s{n}: [2]", f"[2], t{n} : [1]") for n in kept]
    assert prepared(configure(files, holdout=1, protect=True)) == expected
    assert prepared(configure(files, protect=False)) == pairs
    # Given links count the words as typed, so a pair stays whole if masking would change them.
    pairs = [("Dear {name}", "Cher {name}"), ("<a href='x'>Go</a> now", "Va")]
    linked = table(tmp_path / "b", pairs) | {"alignments": write_lines(tmp_path / "l", ["0-0"] * 2)}
    assert prepared(configure(linked, protect=True)) == [("Dear [1]", "Cher [1]"), pairs[1]]
    memory = {"file": Path(__file__).parents[1] / "data/tables/placeholders.tmx"}
    assert prepared(configure(memory, protect=True))[-1] == (
        "Hello [1], you have [2] files",
        "Bonjour [1], vous avez [2] fichiers",
    )


def test_a_given_dev_set_turns_holdout_off_and_changed_files_are_read_again(tmp_path):
    config = configure(
        table(tmp_path / "a", UNIQUE), dev=table(tmp_path / "b", UNIQUE[:1]), holdout=9
    )
    assert split(config) == [UNIQUE, UNIQUE[:1]]
    table(tmp_path / "a", UNIQUE[::-1])
    assert split(config)[0] == UNIQUE[::-1]


def test_duplicates_and_scored_pairs_are_removed_but_not_those_of_extra_tests(tmp_path):
    corpora = [table(tmp_path / "a", UNIQUE[:4] * 2), table(tmp_path / "b", UNIQUE[3:6])]
    scored = {
        "dev": table(tmp_path / "dev", [UNIQUE[0], ("s1", "other")]),
        "test": table(tmp_path / "test", [UNIQUE[5]]),
        "extra_tests": {"news": table(tmp_path / "news", [UNIQUE[2]])},
    }
    config = configure(corpora, deduplicate=True, **scored)
    text = find_training_text(config)
    assert list(text.pairs()) == UNIQUE[1:5]
    assert [corpus.removed() for corpus in text.corpora()] == [Removed(3, 2), Removed(1, 1)]
    assert list(find_held_out(config)) == ["dev", "test"]
    assert list(find_extra_tests(config)["news"].pairs()) == [UNIQUE[2]]
    assert len(list(find_training_text(configure(corpora, **scored)).pairs())) == 11


def test_an_epoch_has_each_corpus_by_its_weight(tmp_path):
    def mixture(*weights):
        halves = (table(tmp_path / "a", UNIQUE[:50]), table(tmp_path / "b", UNIQUE[50:]))
        return configure([{**h, "weight": w} for h, w in zip(halves, weights, strict=True)])

    config = mixture(3, 0.5)
    text = find_training_text(config)
    encode_corpus(text, Preparation(make_vocabularies(config, text)), 9, tmp_path / "ids")
    corpus = EncodedCorpus(tmp_path / "ids")
    batcher = Batcher(corpus.lengths, 1, 8, weights=corpus.weights)
    seen = [
        collections.Counter(np.concatenate([batch.rows for batch in batcher.epoch(number)]))
        for number in range(2)
    ]
    for counts in seen:
        assert [counts[row] for row in range(50)] == [3] * 50
        assert sorted(counts[row] for row in range(50, 100)) == [0] * 25 + [1] * 25
    assert seen[0] != seen[1]
    whole = find_training_text(configure(table(tmp_path / "c", UNIQUE))).fingerprint()
    assert find_training_text(mixture(1, 1)).fingerprint() == whole != text.fingerprint()


def test_any_cut_or_lost_file_of_the_encoded_pairs_is_noticed(tmp_path):
    links = write_lines(tmp_path / "links", ["0-0"] * 100)
    config = configure({**table(tmp_path / "a", UNIQUE), "weight": 2, "alignments": links})
    text, folder = find_training_text(config), tmp_path / "ids"
    encode_corpus(text, Preparation(make_vocabularies(config, text)), 9, folder)
    for path in list(folder.iterdir()):
        whole = path.read_bytes()
        for rest in (whole[:-8], b""):
            path.write_bytes(rest)
            assert not EncodedCorpus.is_whole(folder), path.name
        with pytest.raises(UserError, match="cut or damaged"):
            EncodedCorpus(folder)
        path.unlink()
        assert path.name == "sizes.json" or not EncodedCorpus.is_whole(folder)
        path.write_bytes(whole)
    assert EncodedCorpus.is_whole(folder)


def test_prepare_reports_each_corpus(tfaf, tmp_path):
    first, second = (table(tmp_path / "a", UNIQUE), table(tmp_path / "b", [*UNIQUE[:3], ("x", "")]))
    corpora = f"[{{tsv: {first['tsv']}}}, {{tsv: {second['tsv']}, weight: 2}}]"
    settings = [f"data.train={corpora}", "data.deduplicate=yes", "data.holdout=7"]
    reports = tfaf("prepare", *(f"--set={setting}" for setting in settings)).split("\n\n")[-3:]
    assert "93 training pairs" in reports[0] and "set aside 7" in reports[0]
    assert "dropped 1 with an empty side" in reports[1] and "removed 3 repeated" in reports[1]
    assert "7 pairs\n  also in the training text: 0 sources" in reports[2]


@pytest.mark.parametrize(
    ("name", "rows", "languages"),
    [
        ("a.csv", ["de,en", "Haus,house"], ("de", "en")),
        ("a.csv", ["source,target", "Haus,house"], (None, None)),
        ("a.{}", ["es", "hch"], ("es", "hch")),
        ("a.{}", ["src", "tgt"], (None, None)),
    ],
)
def test_a_new_run_takes_its_languages_from_its_corpus(name, rows, languages, tmp_path):
    if "{}" in name:
        source, target = (write_lines(tmp_path / name.format(end), ["a"]) for end in rows)
        files = {"source": source, "target": target}
    else:
        files = {"file": write_lines(tmp_path / name, rows)}
    text = plan_run(tmp_path / "run", configure(files)).config.text
    assert (text.source_language, text.target_language) == languages


def test_prepare_shows_the_spelling_that_it_learned(tfaf, tmp_path):
    pairs = table(tmp_path / "a", [(f"m+k+ {n} ki |", f"Dra. Ana ve {n}.") for n in range(30)])
    output = tfaf(
        "prepare", f"--set=data.train.tsv={pairs['tsv']}", "--set=text.source_language=hch"
    )
    assert "source spelling: hch\n  signs that are letters: +\n" in output
    assert "further signs that end a sentence: |\n  capitals: no" in output
    assert "abbreviations: Dra.\n  capitals: yes" in output
