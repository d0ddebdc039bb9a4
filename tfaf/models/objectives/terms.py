"""Terms that join the likelihood of any method. Each adds nothing while its weight is 0."""

from typing import NamedTuple

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.layers.network import Decoding, Encoding, ForcedAttention, Network
from tfaf.models.objectives.losses import attention_kl, fit_reference, output_losses, symmetric_kl
from tfaf.models.objectives.records import Batch, Draw, Losses, Metric, ObjectiveSettings

TERM_METRICS = (
    Metric("consistency_kl", tag="loss/consistency_kl"),
    Metric("link_kl", tag="loss/link_kl", status="link KL {:.3f}"),
)


class ForwardPass(NamedTuple):
    """Holds a network's pass over one batch, with what it was given."""

    network: Network
    batch: Batch
    history: tf.Tensor
    forced: ForcedAttention | None
    encoding: Encoding
    decoding: Decoding
    logits: tf.Tensor


def consistency(losses: Losses, forward: ForwardPass, settings: ObjectiveSettings) -> Losses:
    """Applies R-Drop (Liang et al. 2021): two dropout draws' mean loss, and the KL between them."""
    if not settings.consistency:
        return losses
    network, batch = forward.network, forward.batch
    again = batch._replace(seed=batch.seed_for(Draw.SECOND_DROPOUT))
    encoding, seed = again.encode(network), again.decoder_seed
    states = network.decoder.unroll(forward.history, encoding, seed, forward.forced).states
    logits = network.decoder.logits(states)
    nll, loss = output_losses(logits, batch.target_ids, settings.label_smoothing)
    kl = symmetric_kl(forward.logits, logits, batch.target_ids)
    mean = Losses((losses.loss + loss) / 2, (losses.nll + nll) / 2, losses.figures)
    return mean.plus(settings.consistency * kl, consistency_kl=kl)


def guided_alignment(losses: Losses, forward: ForwardPass, settings: ObjectiveSettings) -> Losses:
    """Adds the KL from word links to the network's own attention (Liu et al. 2016)."""
    batch, encoding = forward.batch, forward.encoding
    if not settings.guided_alignment or batch.links is None:
        return losses
    # Guidance also shapes pretraining, which must not depend on the run's `forcing` settings.
    defaults = ForcingConfig()
    heads = defaults.aligning_heads(forward.network.settings.attention_layout)
    links = fit_reference(batch.links, encoding, heads).scores
    own = tf.gather(forward.decoding.attention, heads, axis=1)
    kl = attention_kl(links, own, encoding.mask, batch.target_ids, defaults.epsilon)
    return losses.plus(settings.guided_alignment * kl, link_kl=kl)


TERMS = (consistency, guided_alignment)
