"""Behavioural cloning, which does as the recorded player did."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import DataSet, Rollout
from jaxcade.handlers.algorithm import Algorithm, State, at_most
from jaxcade.handlers.loops.offline.walks import walk
from jaxcade.handlers.random_streams import stream_state
from jaxcade.learners.base import Learner
from jaxcade.learners.settings.offline import BCSettings
from jaxcade.networks.calibration import SAMPLE_FRAMES
from jaxcade.networks.keys import fold_in
from jaxcade.networks.losses.augmentation import shifted
from jaxcade.networks.losses.distributions import Distribution
from jaxcade.networks.losses.equations import policy_loss
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.model import Model
from jaxcade.networks.optimizer import Gradients, TrainState
from jaxcade.networks.policy_models import CloningModel
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics, Numeric, Saved, Tree
from jaxcade.networks.units import Sample

_NEAR = 0.2


def cloning_loss(
    policy: Distribution, outputs: jax.Array, actions: Array, weights: Numeric = 1.0
) -> tuple[jax.Array, Metrics]:
    """Returns the weighted negative log-likelihood of the recorded actions, and the metric `agreement`.

    That is how often the policy's likeliest action is the recorded one, or for a continuous number is near it.
    """
    agreement = (jnp.abs(policy.mode(outputs) - actions) < _NEAR).mean()
    return policy_loss(policy.log_prob(outputs, actions), weights).mean(), {"agreement": agreement}


@dataclass(frozen=True, kw_only=True)
class Cloning(Algorithm):
    def metric_names(self) -> tuple[str, ...]:
        return "agreement", "loss"

    def init(self, network: TrainState, frame: Observation, key: Key) -> State:
        """Returns the first state.

        With a torso, its `replay` holds where each walk through the games has got to, and what that walk remembers.
        """
        state, memory = super().init(network, frame, key), self.network.memory
        count = -(-self.settings.batch_size // self.settings.sequence_steps)
        return state.changed(replay={"places": np.full(count, -1), "cell": memory.blank(count)}) if memory else state

    @functools.partial(jax.jit, static_argnames="self")
    def learn(self, state: State, batch: Batch, key: Key) -> State:
        now, steps = self.now(state), at_most(state.steps + len(batch.actions))
        gradients, metrics = self.gradients(*shifted(state.network, batch, fold_in(key, 2), now), key, now)
        network = self.optimizer.apply(state.network, gradients, now.hyperparameters)
        walks = state.replay and state.replay | {"cell": metrics["cell"]}
        return state.changed(network=network, steps=steps, metrics=state.metrics.add(metrics), replay=walks)

    def gradients(
        self, network: TrainState, batch: Batch, key: Key, now: ScheduledSettings
    ) -> tuple[Gradients, Metrics]:
        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            value, metrics = cloning_loss(self.network.distribution, heads[0], batch.actions)
            return value, metrics | {"cell": heads[2]}

        return self.optimizer.gradients(network, loss, key, *batch.inputs(self.network, network.variables))


class BCLearner(Learner):
    """This learner clones recorded play under `OfflineLoop`, and `PolicyTester` plays its `cnn`.

    A variant overrides `as_learned` or `sample`.
    """

    settings_class: ClassVar[Any] = BCSettings
    algorithm_class = Cloning
    default_loop, trains_values = "offline", False
    exp_handler: DataSet

    def _model_class(self, environment: EnvSpec) -> type[Model]:
        return CloningModel

    def load_dataset(self, games: Iterable[Rollout], frames: int) -> None:
        """Stores a dataset's games, which have `frames` frames in all, and fits the network's scaling to them."""
        bursts = (spec := EnvSpec.from_json(self.cnn.environment)).gives_bursts
        kinds = {"frame": spec.blank(), "action": spec.blank_action()}
        stack = 1 if bursts else self.cnn.frame_stack
        try:
            self.exp_handler = DataSet(0, 0, self._rng, frames, stack, bursts=bursts, **kinds)
        except ValueError as error:
            raise ValueError(f"the dataset's {frames:,} frames do not fit in this machine's memory") from error
        rewards, endings = [], []
        for game in map(self.as_learned, games):
            self.exp_handler.add_game(game)
            rewards.append(game.reward)
            endings.append(game.terminated | game.truncated)
        ended = np.concatenate(endings)
        sample = Sample(np.ones_like(ended), reward=np.concatenate(rewards), ended=ended)
        self.state = self.algorithm.follow(self.state, sample)
        if self.cnn.needs_calibration:
            self.cnn.calibrate(self.exp_handler.frames(SAMPLE_FRAMES))

    def as_learned(self, game: Rollout) -> Rollout:
        """Returns what to keep of one recorded game."""
        return game

    def sample(self) -> Any:
        if not (walks := self.state.replay):
            return self.exp_handler.sample(self.settings.batch_size)
        batch, places = walk(self.exp_handler, np.asarray(walks["places"]), self.settings.sequence_steps)
        self.state = self.state.changed(replay=walks | {"places": places})
        return batch.replace(cell=walks["cell"])

    def train_batch(self) -> int:
        """Makes one update, and returns how many recorded steps it learned from."""
        batch = self.sample()
        self.accept(self._on_host().learn(self.state, batch, self.cnn.next_key()))
        return len(batch.actions)

    def get_state(self) -> Saved:
        """Returns all that the next update depends on, except for the dataset."""
        return super().get_state() | {"rng": stream_state(self._rng)}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self._rng.set_state(state["rng"])
