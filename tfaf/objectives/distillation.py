"""Learning a teacher's distribution over the next token (Kim and Rush 2016)."""

import tensorflow as tf

from tfaf.config.method_settings import ForcingConfig
from tfaf.layers.network import Encoding, Network
from tfaf.objectives.base import Objective, forward_pass, with_terms
from tfaf.objectives.histories import own_tokens
from tfaf.objectives.losses import attention_kl, fit_reference, output_kl, output_losses
from tfaf.objectives.records import Batch, Draw, Losses, Metric
from tfaf.tokens import END_ID, PAD_ID


class Distillation(Objective, method="distillation"):
    figures = (Metric("teacher_kl", tag="loss/teacher_kl", status="teacher KL {:.3f}"),)

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        assert batch.teacher
        settings, defaults = self.settings.distillation, ForcingConfig()
        encoding = batch.encode(network)
        history, is_own = self._history(network, batch, encoding)
        targets = tf.where(
            tf.cumsum(tf.cast(history == END_ID, tf.int32), 1) > 0, PAD_ID, batch.target_ids
        )
        taught, scores = batch.teacher(history, encoding)
        heads = defaults.forced_heads(network.settings.attention_layout)
        reference = fit_reference(scores, encoding, heads)
        forced = reference if settings.attention == "forces" else None
        forward = forward_pass(network, batch, encoding, history, forced)
        nll, smoothed = output_losses(forward.logits, targets, self.settings.label_smoothing)
        kl = output_kl(taught, forward.logits, targets)
        losses = with_terms(Losses(smoothed, nll), forward, self.settings)
        losses = losses.plus(settings.weight * (kl - smoothed), teacher_kl=kl)
        # After a history of its own, neither the target nor its word links hold.
        losses = losses._replace(loss=tf.where(is_own, kl, losses.loss))
        if settings.attention == "unused":
            return losses
        own = forward.decoding.attention
        return losses.plus(attention_kl(scores, own, encoding.mask, targets, defaults.epsilon))

    def _history(
        self, network: Network, batch: Batch, encoding: Encoding
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each sentence's history, and whether that is the student's own (Lin et al. 2020)."""
        share = self.settings.distillation.own_history * batch.training
        coins = tf.random.stateless_uniform(
            tf.shape(batch.target_ids)[:1], batch.seed_for(Draw.MIXING)
        )
        is_own = coins < share
        if not share:
            return batch.history, is_own
        choose = own_tokens(batch, sample=True)
        own = network.decoder.generate(batch.history, encoding, choose, batch.decoder_seed)
        return tf.where(is_own[:, None], own, batch.history), is_own
