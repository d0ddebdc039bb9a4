"""Which directions a run's corpora give, and what keeps its dev and test sentences out."""

import pytest

from tests.helpers import write_lines
from tfaf import UserError, load_config
from tfaf.data.directions import directions_of
from tfaf.training.planning.languages import with_languages
from tfaf.training.planning.splits import (
    find_scored,
    find_training_text,
    record_selection,
)


@pytest.fixture
def table(tmp_path):
    def write(name, *rows, **settings):
        lines = [row.replace("|", "\t") for row in rows]
        return {"file": str(write_lines(tmp_path / f"{name}.tsv", lines)), **settings}

    return write


def planned(**data):
    return with_languages(load_config("small", {"data": {"holdout": 0, **data}}))


def pairs_by_direction(config, run=None):
    texts = find_training_text(config, run).by_direction()
    return {str(direction): list(text.pairs()) for direction, text in texts.items()}


def test_headers_and_settings_name_the_languages(table):
    config = planned(
        train=[
            table("a", "es|hch", "uno|xewi"),
            table("b", "Huichol|Spanish", "huta|dos"),  # It follows the first.
            table("c", "tres|mañal", source_language="spa", target_language="bzd"),
            table(
                "d", "en|shp|es", "four|chosko|cuatro", source_language="es", target_language="shp"
            ),
        ]
    )
    assert pairs_by_direction(config) == {
        "es-hch": [("uno", "xewi"), ("dos", "huta")],
        "es-bzd": [("tres", "mañal")],
        "es-shp": [("cuatro", "chosko")],
    }


def test_corpora_of_one_direction_give_an_ordinary_model(table):
    config = planned(train=[table("a", "es|hch", "uno|xewi"), table("b", "dos|huta")])
    assert not directions_of(config) and not config.text.shared_vocab
    assert (config.text.source_language, config.text.target_language) == ("es", "hch")


def test_two_codes_of_one_language_are_one_direction_but_two_regions_are_two(table):
    def corpora(*codes):
        return [table(e, "a|b", source_language="en", target_language=e) for e in codes]

    assert not directions_of(planned(train=corpora("es", "spa")))
    assert directions_of(planned(train=corpora("pt-BR", "pt-PT"))) == [
        ("en", "pt-BR"),
        ("en", "pt-PT"),
    ]


def test_a_table_follows_the_direction_of_the_settings(table):
    given = {
        "data.train": table("a", "es|hch", "uno|xewi"),
        "data.dev": table("b", "es|hch", "dos|huta"),
    }
    config = with_languages(
        load_config("small", given | {"text": {"source_language": "hch", "target_language": "es"}})
    )
    assert list(find_training_text(config).pairs()) == [("xewi", "uno")]
    assert [list(each.pairs()) for each in find_scored(config, "dev").values()] == [
        [("huta", "dos")]
    ]


def test_the_reverse_has_the_same_pairs_and_links(table, tmp_path):
    links = str(write_lines(tmp_path / "links", ["0-1 1-0 2-0"]))
    config = planned(
        train=table("a", "es|hch", "a b c|x y", alignments=links), both_directions=True
    )
    assert config.text.shared_vocab
    assert pairs_by_direction(config) == {
        "es-hch": [("a b c", "x y")],
        "hch-es": [("x y", "a b c")],
    }
    assert list(find_training_text(config).corpora()[1].links()) == [[(0, 1), (0, 2), (1, 0)]]


def test_a_small_direction_is_sampled_up_unless_a_weight_is_given(table):
    large = table("a", "es|hch", *(f"a{n}|b{n}" for n in range(18)))
    small = table("b", "es|bzd", "c|d", "e|f")
    for corpora, weights in [([large, small], [1, 3]), ([large, small | {"weight": 1}], [1, 1])]:
        text = find_training_text(planned(train=corpora, both_directions=True))
        assert [each.weight for each in text.corpora()] == weights * 2


def test_no_scored_sentence_is_trained_on_through_another_direction(table, tmp_path):
    train = [
        table("a", "es|hch", "uno|xewi", "otro|HUTA", "cinco|aurai"),
        table("b", "es|bzd", "Dos|bol", "tres|mañal", "seis|aurai"),
    ]
    scored = {"dev": table("d", "es|hch", "dos|huta"), "test": table("t", "es|hch", "cinco|x")}
    config = planned(train=train, **scored)
    kept = {"es-hch": [("uno", "xewi")], "es-bzd": [("tres", "mañal"), ("seis", "aurai")]}
    assert pairs_by_direction(config) == kept
    record_selection(config, tmp_path, resumes=False)
    assert pairs_by_direction(config, tmp_path) == kept  # As a resumed run reads it.


def test_a_dev_set_that_is_set_aside_leaves_every_direction(table):
    corpora = [
        table(code, f"es|{code}", *(f"s{n}|{code}{n}" for n in range(40)))
        for code in ("hch", "bzd")
    ]
    config = planned(train=corpora, holdout=8, both_directions=True)
    dev = {str(key): list(text.pairs()) for key, text in find_scored(config, "dev").items()}
    assert list(dev) == ["es-hch", "es-bzd", "hch-es", "bzd-es"]
    assert all(target.startswith("bzd") for _, target in dev["es-bzd"])
    assert dev["hch-es"] == [pair[::-1] for pair in dev["es-hch"]]
    trained = {sentence for pair in find_training_text(config).pairs() for sentence in pair}
    assert trained.isdisjoint(sentence for own in dev.values() for pair in own for sentence in pair)


def test_unclear_languages_are_refused(table):
    named = [table("a", "es|hch", "uno|xewi"), table("b", "es|bzd", "tres|mañal")]
    with pytest.raises(
        UserError, match=r"languages of .*c\.tsv; give that corpus a source_language"
    ):
        planned(train=[*named, table("c", "dos|huta")])
    for dev in (table("d", "dos|huta"), table("e", "es|shp", "dos|rabe")):
        with pytest.raises(UserError, match="must have one of the directions es-hch, es-bzd"):
            find_scored(planned(train=named, dev=dev), "dev")
