import io
import os
import shutil
import sys

import pytest
import sentencepiece
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DEMO, STORED, run_process, write_lines
from tfaf import UserError, load_config
from tfaf.config.data import Split
from tfaf.data.extending import extend_vocabularies
from tfaf.data.parallel import ParallelText
from tfaf.data.vocabularies import make_vocabularies
from tfaf.text.readers.lines import clean
from tfaf.text.vocabulary.pair import Tokenizers, load_tokenizers
from tfaf.text.vocabulary.stored import read_words
from tfaf.text.vocabulary.tokenizers import (
    WORD_START,
    SubwordTokenizer,
    WhitespaceTokenizer,
    lower,
    normalize,
)

CONTROL_TEXT = "<s> </s> <pad> <unk> <0x0A>"


def tokenizers_for(folder, lines, *settings):
    path, config = (
        write_lines(folder / "text", lines),
        load_config("small", ["data.protect=no", *settings]),
    )
    text = ParallelText(Split(source=path, target=write_lines(folder / "copy", lines)))
    Tokenizers.of(make_vocabularies(config, text)).save(folder / "saved")
    return load_tokenizers(folder / "saved", config.text)


@pytest.fixture(scope="module")
def subwords(tmp_path_factory):
    lines = [target for _, target in DEMO["dev"]] + [CONTROL_TEXT] * 50
    return tokenizers_for(tmp_path_factory.mktemp("subwords"), lines).source


def round_trip(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(tf.constant([text])))[0].numpy().decode()


@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["Cn"], exclude_characters=WORD_START))
)
def test_subwords_spell_any_text(subwords, text):
    assert round_trip(subwords, text) == clean(text)


def test_the_graph_and_the_reader_agree_on_every_space():
    lines = [f"a{chr(code)}b" for code in [*range(0x3100), 0xFEFF]]
    assert [t.decode() for t in normalize(tf.constant(lines), False).numpy()] == list(
        map(clean, lines)
    )


def test_text_is_nfc_and_not_nfkc(subwords):
    assert round_trip(subwords, "m² ﬁn e\u0301") == "m² ﬁn é"


def test_no_text_is_taken_for_a_control_token(subwords, tmp_path):
    words = tokenizers_for(tmp_path, [CONTROL_TEXT], "text.tokenizer=whitespace").source
    for tokenizer in (subwords, words):
        assert min(tokenizer.encode(tf.constant([CONTROL_TEXT])).flat_values) > 3
        assert round_trip(tokenizer, CONTROL_TEXT) == CONTROL_TEXT


def test_line_break_pieces_are_never_produced(subwords):
    assert {"<0x0A>", "<0x0D>", "<pad>", "<s>"} <= set(map(subwords.token, subwords.never_produced))


def test_words_are_ranked_counted_and_capped(tmp_path):
    settings = "text.tokenizer=whitespace text.lowercase=true text.min_count=2 text.vocab_size=6"
    words = tokenizers_for(tmp_path, ["É é\u00a0é b b c c d"], *settings.split()).source
    assert words.size == 6
    assert round_trip(words, "B É c d") == "b é <unk> <unk>"


def test_too_few_subwords_says_how_many_are_needed(tmp_path):
    with pytest.raises(UserError, match=r"text\.vocab_size=50 .*raise it to 26\d"):
        tokenizers_for(tmp_path, ["abc"], "text.vocab_size=50")


@pytest.mark.parametrize(
    "head", [[], ["<unk>", "<s>", "</s>"], ["\ufeff<pad>", "<unk>", "<s>", "</s>"]]
)
def test_published_forms_of_word_lists(head, tmp_path):
    assert read_words(write_lines(tmp_path / "v", [*head, "ho\u0323c\r", ", ", ""])) == ["học", ","]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a", "b", "a"], "line 3: 'a' is also on line 1"),
        (["a", "", "b"], "line 2: the entry is blank"),
        (["a\t12"], "line 1: .* without counts"),
        (["<unk>"], "holds no words"),
    ],
)
def test_a_bad_word_list_is_named(lines, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_words(write_lines(tmp_path / "v", lines))


def pairs_in(folder, *rows):
    return ParallelText(Split(tsv=write_lines(folder / "pairs", rows)))


@pytest.fixture(scope="module")
def every_kind(subwords):
    model = subwords.serialize()
    return [subwords, SubwordTokenizer(model, True), WhitespaceTokenizer(["i", "é", "ς"], True)]


@given(st.text(st.sampled_from(" IİÉΣe\u0301") | st.characters(codec="utf-8", max_codepoint=0x5FF)))
def test_the_corpus_and_the_graph_get_the_same_ids(every_kind, text):
    for tokenizer in every_kind:
        in_graph = tokenizer.encode(tf.constant([text])).flat_values.numpy()
        assert tokenizer.vocabulary.encode([clean(text)]).values.tolist() == in_graph.tolist()
        assert tokenizer.vocabulary.decode(in_graph) == round_trip(tokenizer, text)


def test_lower_casing_ignores_the_locale():
    capitals = "I İ I\u0307 Ì Í Ĩ J\u0300 Į\u0301 ΟΔΟΣ"
    program = (
        "import sys, tensorflow as tf; from tfaf.text.vocabulary.tokenizers import lower\n"
        "for f in lower, lambda text: tf.strings.lower(text, 'utf-8'):\n"
        "    print(f(tf.constant(sys.argv[1])).numpy().decode())"
    )
    turkish = {**os.environ, "LC_ALL": "tr_TR.UTF-8", "PYTHONUTF8": "1"}
    result = run_process([sys.executable, "-c", program, capitals], env=turkish)
    ours, by_locale = result.stdout.splitlines()
    assert ours == capitals.lower() == lower(tf.constant(capitals)).numpy().decode()
    if not by_locale.startswith("ı"):
        pytest.skip("TensorFlow does not see the Turkish locale here")


def test_more_characters_than_pieces(tmp_path):
    lines = ["".join(chr(0x4E00 + (7 * n + k) % 5000) for k in range(9)) for n in range(1500)]
    tokenizer = tokenizers_for(tmp_path, lines).source
    assert tokenizer.size <= load_config("small").text.vocab_size < len(set("".join(lines)))
    assert round_trip(tokenizer, "".join(lines[::50])) == "".join(lines[::50])


def test_a_shared_vocabulary_is_learned_from_both_sides_or_given_once(tmp_path):
    def words(**given):
        config = load_config(
            "demo", {"text": {"tokenizer": "whitespace", "shared_vocab": True, **given}}
        )
        return [
            side.vocabulary.words
            for side in Tokenizers.of(make_vocabularies(config, pairs_in(tmp_path, "a\tb b")))
        ]

    one, other = write_lines(tmp_path / "one", "x"), write_lines(tmp_path / "other", "y")
    assert words() == [("b", "a")] * 2
    assert words(target_vocab=one) == [("x",)] * 2
    with pytest.raises(UserError, match="needs one vocabulary"):
        words(source_vocab=one, target_vocab=other)


@pytest.mark.parametrize(("shared", "added"), [(False, ["c", "d"]), (True, ["cde", "cde"])])
def test_frequent_new_words_are_appended(shared, added, tmp_path):
    config = load_config("demo", {"text": {"min_count": 2, "shared_vocab": shared}})
    old = Tokenizers(*[WhitespaceTokenizer(["b", "a"])] * 2)
    new = Tokenizers.of(
        extend_vocabularies(old.vocabularies, config, pairs_in(tmp_path, "a a c c e\td d e"))
    )
    assert ["".join(side.vocabulary.words) for side in new] == [f"ba{words}" for words in added]


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_new_characters_are_appended_and_old_text_keeps_its_ids(kind, subwords, tmp_path):
    model, known = io.BytesIO(), DEMO["dev"][0][0]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(source for source, _ in DEMO["dev"]),
        model_writer=model,
        model_type=kind,
        vocab_size=70,
        minloglevel=2,
        **{"pad_id": 0, "unk_id": 1, "bos_id": 2, "eos_id": 3},
    )
    old, text = SubwordTokenizer(model.getvalue()), pairs_in(tmp_path, "À ﬁne œ\tœ")
    new, with_bytes = Tokenizers.of(
        extend_vocabularies(Tokenizers(old, subwords).vocabularies, load_config("demo"), text)
    )
    assert new.vocabulary.tokens == (*old.vocabulary.tokens, "À", "œ")
    assert round_trip(new, "À ﬁne œ") == "À fine œ"
    assert new.encode(tf.constant([known])).to_list() == old.encode(tf.constant([known])).to_list()
    assert with_bytes.serialize() == subwords.serialize()


@pytest.mark.parametrize("kind", ["words", "subwords"])
def test_a_cut_vocabulary_is_called_cut(kind, tmp_path):
    folder = shutil.copytree(STORED / kind / "vocabulary", tmp_path / "vocabulary")
    path, text = next(folder.glob("target.*")), load_config(STORED / kind / "config.yaml").text
    whole = path.read_bytes()
    for size in [*range(80), len(whole) - 1]:
        path.write_bytes(whole[:size].rstrip(b"\n"))
        with pytest.raises(UserError, match=r"target\.\w+ is a cut"):
            load_tokenizers(folder, text)
