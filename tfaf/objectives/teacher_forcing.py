"""Teacher forcing (equation 8): the reference history, and the model's own attention."""

from tfaf.layers.network import Network
from tfaf.objectives.base import Objective, ObjectiveSettings, likelihood
from tfaf.objectives.records import Batch, Losses


def teacher_forcing(network: Network, batch: Batch, settings: ObjectiveSettings) -> Losses:
    return likelihood(network, batch, batch.encode(network), batch.history, settings)[0]


class TeacherForcing(Objective, method="tf"):
    def sentence_losses(self, network: Network, batch: Batch) -> Losses:
        return teacher_forcing(network, batch, self.settings)
