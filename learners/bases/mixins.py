"""Methods that learners of several families have alike."""

from typing import Any

import numpy as np

from jaxcade.envs.spec import AtariProtocol
from jaxcade.handlers import Rollout
from jaxcade.learners.bases.fitting import protocol_of
from jaxcade.networks.model import File


class HasNetwork:
    cnn: Any

    @property
    def protocol(self) -> AtariProtocol | None:
        """How Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def save(self, file: File) -> None:
        """Writes the network, and all that evaluating it needs."""
        self.cnn.save(file)


class LearnsFromRewards:
    """For settings with `clip_rewards` and `life_ends_return`."""

    settings: Any

    def shape_rewards(self, rollout: Rollout) -> np.ndarray:
        """The (T, N) rewards to learn from. Scores are never affected."""
        return rollout.reward.clip(-1, 1) if self.settings.clip_rewards else rollout.reward

    def _as_learned(self, rollout: Rollout) -> Rollout:
        life_lost = rollout.life_lost & self.settings.life_ends_return
        return rollout._replace(reward=self.shape_rewards(rollout), life_lost=life_lost)
