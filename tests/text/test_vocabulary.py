import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DEMO, write_lines
from tfaf import UserError, load_config
from tfaf.config.data import Split
from tfaf.text.corpus import ParallelText
from tfaf.text.reading import clean
from tfaf.text.tokenizers import WORD_START, normalize
from tfaf.text.vocabulary import load_tokenizers, make_tokenizers, read_words

CONTROL_TEXT = "<s> </s> <pad> <unk> <0x0A>"


def tokenizers_for(folder, lines, *settings):
    path, config = write_lines(folder / "text", lines), load_config("small", settings)
    text = ParallelText(Split(source=path, target=write_lines(folder / "copy", lines)))
    make_tokenizers(config, text).save(folder / "saved")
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
