import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import losses_of, random_batch, small_transformer
from tfaf import AttentionForcingModel, Batch, Translator, UserError, load_config
from tfaf.config.method_settings import ForcingConfig
from tfaf.config.model import AttentionLayout
from tfaf.layers.network import ForcedAttention
from tfaf.layers.transformer.block import Dropout, Source
from tfaf.text.vocabulary.pair import Tokenizers
from tfaf.text.vocabulary.tokenizers import WhitespaceTokenizer

BATCH = Batch(*map(tf.constant, random_batch(target=9)), tf.constant([0, 0]))


LIKE_MARIAN = {"norm": "layer", "norm_place": "after", "positions": "sinusoidal", "biases": True}
VARIANTS = [
    {"tie_embeddings": True},
    {"feed_forward": "gated_gelu", "head_size": 3},
    {**LIKE_MARIAN, "output_bias": True, "target_start_ids": [0]},
    {"positions": "learned", "max_positions": 6, "target_start_ids": [3, 7]},  # Beyond its table.
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_cached_steps_equal_the_unrolled_decoder(variant):
    network = small_transformer(**variant, position_buckets=4, max_distance=5)
    decoder, encoding = network.decoder, network.encode(BATCH.source_ids)
    expected = decoder.logits(decoder.unroll(BATCH.history, encoding).states)
    memory, state = decoder.start(encoding)
    for position in range(9):
        ids = BATCH.history[:, position]
        state, _ = decoder.step(ids, state, memory, tf.constant(position), heads=(0,))
        np.testing.assert_allclose(decoder.next_logits(state), expected[:, position], atol=1e-5)


@pytest.mark.parametrize(("sentences", "width"), [(7, 512), (8, 528)])
def test_padded_kernels_leave_a_step_unchanged(sentences, width):
    network = small_transformer(feed_forward="gated_gelu", feed_forward_size=512, biases=True)
    decoder = network.decoder
    memory, state = decoder.start(network.encode(BATCH.source_ids))
    arguments = BATCH.history[:, 1], state, memory, tf.constant(0), (0,)
    prepared = decoder.prepare_step(tf.constant(sentences))
    assert {copy.shape[1] for copy in prepared.keywords["padded"]._copies.values()} == {width}
    expected = decoder.step(*arguments)[0].output
    np.testing.assert_allclose(prepared(*arguments)[0].output, expected, atol=1e-5)


def test_a_forced_first_token_is_read_and_is_no_part_of_the_history():
    plain, started = (
        small_transformer(**LIKE_MARIAN, target_start_ids=ids) for ids in ([], [3, 7])
    )
    encoding = plain.encode(BATCH.source_ids)
    by_hand = tf.concat([tf.tile([[3, 7]], [6, 1]), BATCH.history[:, 1:]], axis=1)
    whole, found = (
        plain.decoder.unroll(by_hand, encoding),
        started.decoder.unroll(BATCH.history, encoding),
    )
    np.testing.assert_allclose(found.states, whole.states[:, 1:], atol=1e-5)
    np.testing.assert_allclose(found.attention, whole.attention[:, :, 1:], atol=1e-5)
    np.testing.assert_array_equal(found.history, BATCH.history)


def test_a_history_after_a_forced_first_token_is_replayed_exactly():
    network = small_transformer(**LIKE_MARIAN, target_start_ids=[3, 7], dropout=0.3)
    decoder, encoding, seed = network.decoder, network.encode(BATCH.source_ids), BATCH.seed
    forced = ForcedAttention(decoder.unroll(BATCH.history, encoding).attention[:, 2:], (0, 1))
    seen = []

    def choose(position, logits, given):
        seen.append(logits)
        return tf.argmax(logits, axis=-1, output_type=tf.int32)

    history = decoder.generate(BATCH.history, encoding, choose, seed, forced)
    replayed = decoder.logits(decoder.unroll(history, encoding, seed, forced).states)
    np.testing.assert_allclose(np.stack(seen, axis=1), replayed[:, :-1], atol=1e-5)


def test_beams_keep_their_own_caches_and_scoring_agrees():
    tokenizer = WhitespaceTokenizer(list("abcdefgh"))
    network = small_transformer(source_prefix_ids=[9, 4], shared_embedding=True)
    translator = Translator(network, Tokenizers(tokenizer, tokenizer), load_config("paper"))
    lines = ["a b c d e", "h", "c c a"]
    found = list(translator.search(lines, beam_size=3, n_best=3))
    pairs = [(line, each) for line, row in zip(lines, found, strict=True) for each in row]
    assert max(len(each.ids) for _, each in pairs) > 3
    scored = [row.log_probability for row in translator.likelihoods(pairs)]
    np.testing.assert_allclose(scored, [each.score for _, each in pairs], atol=1e-4)


def test_a_source_prefix_is_read_and_is_no_part_of_the_alignment():
    plain, prefixed = small_transformer(), small_transformer(source_prefix_ids=[9, 4])
    by_hand = tf.concat([tf.tile([[9, 4]], [6, 1]), BATCH.source_ids], axis=1)
    np.testing.assert_array_equal(prefixed(BATCH[:2]), plain((by_hand, BATCH.target_ids)))
    whole = plain.alignment(by_hand, BATCH.target_ids).numpy()[..., 2:]
    expected = whole / whole.sum(axis=-1, keepdims=True)
    np.testing.assert_allclose(prefixed.alignment(*BATCH[:2]), expected, atol=1e-6)


def test_only_the_forced_heads_take_the_reference():
    network = small_transformer()
    decoder, encoding = network.decoder, network.encode(BATCH.source_ids)
    own = decoder.unroll(BATCH.history, encoding)

    def forced(heads, scores_of):
        scores = tf.gather(own.attention, scores_of, axis=1)
        return decoder.unroll(BATCH.history, encoding, None, ForcedAttention(scores, heads))

    np.testing.assert_allclose(forced((1, 2), [1, 2]).states, own.states, atol=1e-6)
    in_last_layer, in_first = forced((3,), [0]), forced((1,), [0])
    assert not np.allclose(in_last_layer.states, own.states, atol=1e-3)
    np.testing.assert_array_equal(in_last_layer.attention, own.attention)
    assert not np.allclose(in_first.attention[:, 2:], own.attention[:, 2:], atol=1e-3)


def test_the_kl_is_the_mean_over_the_chosen_heads():
    student, teacher = small_transformer(0), small_transformer(1)

    def kl(**chosen):
        model = AttentionForcingModel(student, teacher, k=0, context="own", **chosen)
        return losses_of(model, BATCH)["attention_kl"]

    singles = [kl(layers=[layer], heads=[head]) for layer in (0, -1) for head in (0, 1)]
    assert len({float(each[0]) for each in singles}) == 4
    np.testing.assert_allclose(kl(), np.mean(singles, axis=0), rtol=1e-5)
    np.testing.assert_allclose(kl(layers=1), np.mean(singles[2:], axis=0), rtol=1e-5)


def test_heads_are_numbered_through_the_layers():
    layout = AttentionLayout(layers=3, heads=4)
    assert ForcingConfig(layers=[-1, 0], heads=[1]).forced_heads(layout) == (1, 9)
    assert ForcingConfig().aligning_heads(layout) == (4, 5, 6, 7)
    with pytest.raises(UserError, match=r"forcing\.heads cannot be \[4\].*from 0 to 3"):
        ForcingConfig(heads=[4]).forced_heads(layout)


@pytest.mark.parametrize("norm_place", ["before", "after"])
def test_calling_a_block_gives_what_its_fused_path_does(norm_place):
    (block, _), generator = (
        small_transformer(norm_place=norm_place).decoder.blocks,
        np.random.default_rng(0),
    )
    states, source, bias, source_bias = (
        tf.constant(generator.normal(size=shape), tf.float32)
        for shape in ((2, 3, 8), (2, 5, 8), (2, 2, 3, 3), (2, 1, 1, 5))
    )
    attended = Source(block.cross_attention.keys_and_values(source), source_bias, lambda own: own)
    expected = block.apply(states, bias, Dropout(), source=attended).states
    np.testing.assert_allclose(block(states, bias, source, source_bias), expected, atol=1e-6)
