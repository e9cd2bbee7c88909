"""How the command line scores weights, during training and after it."""

from collections.abc import Callable
from typing import Any

import numpy as np

import envs
from experiments.config import MAX_SEED
from handlers import Evaluation, evaluate
from learners import DQNTester
from learners.q_player import protocol_of
from networks import CNN


class Scorer:
    """Plays weights in environments of its own, under the Atari rules that they were trained with."""

    def __init__(
        self,
        cnn: CNN,
        env_id: str,
        num_envs: int,
        seed: int,
        sticky: float | None = None,
        render: bool = False,
    ) -> None:
        protocol = protocol_of(cnn)
        # Beyond any training seed, so that no evaluation replays a training run's games.
        env_seed = seed + MAX_SEED + 1
        self.env = envs.make(env_id, num_envs, seed=env_seed, sticky=sticky, protocol=protocol, render=render)
        self._seeds = np.random.default_rng(env_seed)
        self._tester(cnn, 0).meet(self.env.spec)

    def score(
        self, cnn: CNN, episodes: int, epsilon: float, film: Callable[[np.ndarray], Any] | None = None
    ) -> Evaluation:
        return evaluate(self.env, self._tester(cnn, epsilon), episodes, film=film)

    def _tester(self, cnn: CNN, epsilon: float) -> DQNTester:
        skip_frame = self.env.spec.atari.frame_skip if self.env.spec.atari else 1
        return DQNTester(skip_frame, cnn.outputNum, cnn, epsilon, seed=int(self._seeds.integers(MAX_SEED)))
