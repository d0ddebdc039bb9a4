"""Learning a teacher's distribution over the next token (Kim and Rush 2016)."""

import tensorflow as tf

from tfaf.layers.network import Network
from tfaf.models.objectives.base import Objective, forward_pass, with_terms
from tfaf.models.objectives.losses import output_kl, output_losses
from tfaf.models.objectives.records import Batch, Losses, Metric


class Distillation(Objective, method="distillation"):
    figures = (Metric("teacher_kl", tag="loss/teacher_kl", status="teacher KL {:.3f}"),)

    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        assert batch.teacher
        weight, targets = self.settings.distillation.weight, batch.target_ids
        forward = forward_pass(network, batch, batch.encode(network), batch.history)
        nll, smoothed = output_losses(forward.logits, targets, self.settings.label_smoothing)
        taught = tf.stop_gradient(batch.teacher(forward.history, forward.encoding))
        kl = output_kl(taught, forward.logits, targets)
        losses = with_terms(Losses(smoothed, nll), forward, self.settings)
        return losses.plus(weight * (kl - smoothed), teacher_kl=kl)
