"""`DQNLearner`: deep Q-learning from replay."""

import math
from statistics import fmean
from typing import Any, Self

import jax
import numpy as np

from jaxcade.envs import Environment
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, Rollout
from jaxcade.handlers.compiled.program import Program, check_compiles
from jaxcade.handlers.random_streams import new_seed, new_stream
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.bases.base import also_batched
from jaxcade.learners.bases.fitting import input_shapes, note_bursts
from jaxcade.learners.bases.mixins import LearnsFromRewards
from jaxcade.learners.bases.q_player import QPlayer
from jaxcade.learners.dqn_settings import DQNSettings
from jaxcade.learners.programs.dqn import DQNProgram
from jaxcade.networks.cnn import CNN
from jaxcade.networks.model import File

_CALIBRATION_FRAMES = 4_000
_UPDATES_PER_SNAPSHOT = 100


class DQNLearner(LearnsFromRewards, QPlayer):
    """Learns action values from rollouts, or from the legacy callbacks.

    Args:
        skip_frame: Frames per decision. Also the depth of the frame stack, unless `settings` gives one.
        load: Weights to start from. They decide the architecture.
        random_state: Draws the batches, and seeds all else. Seeded from NumPy's global generator if None.
        settings: The `legacy` preset if None.

    A variant overrides `shape_rewards` or `train_batch`.
    """

    settings_class: Any = DQNSettings
    settings: DQNSettings
    rollout_steps = 1

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: DQNSettings | None = None,
    ) -> None:
        DQNSettings.check_kind(settings)
        settings = settings or self.settings_class()
        rng = random_state or new_stream()
        self.skip_frame = int(skip_frame)
        self.settings = settings  # for building the parts; loaded weights may yet amend them
        self.cnn = self._new_network(num_actions, load, settings, new_seed(rng))
        self.exp_handler = self._new_replay(rng, settings.replay_capacity)
        self.settings = settings.replace(**self.cnn.settings.architecture(), frame_stack=self.cnn.frame_stack)
        if settings.noisy and not self.settings.noisy and not settings.epsilon_start:
            raise ValueError("these weights have no noisy layers, so nothing would explore; use another preset")
        epsilon = settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps
        self.action_handler = ActionHandler(epsilon, rng=new_stream(rng))
        if settings.environment:
            self.meet(settings.environment)
            self.set_legal_actions(settings.environment.actions)
        self.minimum_replay_size = settings.warmup_steps
        self.costList = RecentList()
        self.state_tm1 = None
        self._steps = 0
        self._steps_owed = 0
        """Steps past the warm-up that no update has answered yet."""
        self._running_losses: list[jax.Array] = []
        self._sound_weights: Any = None
        self._unproven_weights: Any = None

    @classmethod
    def for_env(
        cls,
        env: Environment,
        preset: str = "fast",
        *,
        seed: int = 0,
        load: File | None = None,
        **changes: Any,
    ) -> Self:
        """A learner with a preset that is fitted to `env`. Any setting may be changed by name."""
        settings = cls.settings_class.preset(preset, env.spec, **changes)
        return cls(env.spec.frame_skip, len(env.spec.actions), load, np.random.RandomState(seed), settings=settings)

    @property
    def discount(self) -> float:
        return self.cnn.discount

    @discount.setter
    def discount(self, discount: float) -> None:
        self.cnn.discount = discount

    # Learning

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        least = num_envs * (self.exp_handler.phi_length + max(self.settings.n_step, self.settings.n_step_at(0)))
        if self.exp_handler.max_steps < least:
            raise ValueError(f"replay_capacity must be at least {least:,} to hold a window of each of {num_envs} games")
        return super().prepare(spec, num_envs)

    def learn(self, rollout: Rollout) -> None:
        """Stores a rollout and starts the updates that are due, without waiting for them."""
        self.finish_updates()
        self._add_to_replay(self._as_learned(rollout))
        steps = int(rollout.valid.sum())
        self._advance(steps, seen=self._steps + steps)

    def train_batch(self) -> jax.Array:
        """One update from replay. Returns its loss."""
        n_step = self.settings.n_step_at(self._steps)
        return self.cnn.update(self.exp_handler.sample(self.settings.batch_size, n_step, self.discount))

    def finish_updates(self) -> None:
        """Waits for running updates. If a loss is not finite, goes back to sound weights and raises."""
        losses, self._running_losses = [float(loss) for loss in self._running_losses], []
        if not all(map(math.isfinite, losses)):
            self.cnn.restart_from(self._sound_weights)
            raise FloatingPointError(
                f"the loss turned NaN or infinite by step {self._steps:,}; the last good weights are kept. "
                "Lower learning_rate, or look for NaN in the environment's rewards and observations."
            )
        for loss in losses:
            self.costList.append(loss)
        if self.cnn.updates % _UPDATES_PER_SNAPSHOT < len(losses):
            # Weights are known to be sound only once later losses have turned out finite.
            self._sound_weights, self._unproven_weights = self._unproven_weights, self.cnn.get_variables()

    def program(self, spec: EnvSpec, num_envs: int) -> Program:
        check_compiles(self, DQNLearner, spec, ("act", "learn", "train_batch"))
        return DQNProgram(self, spec, num_envs)

    def _add_to_replay(self, rollout: Rollout) -> None:
        self.exp_handler.add_rollout(rollout)

    def _noise(self) -> dict[str, int]:
        return {"noise": new_seed(self.action_handler.rng)} if self.cnn.settings.noisy else {}

    @also_batched
    def life_lost(self) -> None:
        if self.settings.life_ends_return:
            self.exp_handler.end_return()

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        """Stores the step as unfinished: `game_over` may yet mark it terminal."""
        rewards = self.shape_rewards(Rollout.of_one(frame, action, reward, successor))
        super()._remember(frame, action, rewards[0, 0], successor)
        self._advance(1, seen=self.exp_handler.size)  # a script may have filled the replay itself
        self.finish_updates()

    def _advance(self, steps: int, seen: int) -> None:
        self._steps += steps
        learning_steps = min(steps, seen - self.minimum_replay_size)
        if learning_steps <= 0:
            return
        self.action_handler.anneal(learning_steps)
        self._steps_owed += learning_steps
        if not self.exp_handler.can_sample():
            return
        if self.cnn.needs_calibration:
            self.cnn.calibrate(self.exp_handler.frames(_CALIBRATION_FRAMES))
        if self._sound_weights is None:
            self._sound_weights = self._unproven_weights = self.cnn.get_variables()
        self.cnn.suspended = self.settings.suspended_at(self._steps)
        due, self._steps_owed = divmod(self._steps_owed, self.settings.update_period_steps)
        for _ in range(due):
            loss = self.train_batch()
            self._running_losses.append(loss)

    # Reporting and state

    def get_cost_list(self) -> list[float]:
        return self.costList

    def metrics(self) -> dict[str, float | None]:
        """Figures for a log. The loss is the mean of the last 100."""
        self.finish_updates()
        return {
            "updates": self.cnn.updates,
            **({"target_copies": self.cnn.target_copies} if self.cnn.target_period else {}),
            "loss": fmean(self.costList[-100:]) if self.costList else None,
            "epsilon": self.action_handler.curr_rand_val,
        }

    def get_state(self) -> dict[str, Any]:
        """All that the next step depends on, as plain values and arrays."""
        self.finish_updates()
        return {
            **{name: getattr(self, name).get_state() for name in _PARTS},
            **{name: getattr(self, name) for name in _FIELDS},
            "losses": np.array(self.costList),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        for name in _PARTS:
            getattr(self, name).set_state(state[name])
        vars(self).update({name: state[name] for name in _FIELDS})
        self.costList[:] = state["losses"].tolist()
        self._running_losses, self._sound_weights = [], None

    def _new_network(self, num_actions: int, load: File | None, settings: DQNSettings, seed: int) -> CNN:
        options: dict[str, Any] = {"settings": settings, "target_period": settings.target_period_updates}
        if load is not None:
            cnn = self._load(load, num_actions, **options)
            note_bursts(cnn, settings.environment)
            return cnn
        stack, spec = settings.frame_stack or self.skip_frame, settings.environment
        if spec is None:
            return self._network_for_legacy_host(stack, num_actions, seed=seed, **options)
        cnn = CNN(input_shapes(spec, stack), num_actions, seed=seed, **options)
        cnn.environment = spec.to_json()
        return cnn

    def _network_for_legacy_host(self, stack: int, num_actions: int, **options: Any) -> CNN:
        return CNN((None, stack, 84, 84), num_actions, **options)


_PARTS = ("cnn", "exp_handler", "action_handler")
_FIELDS = ("_steps", "_steps_owed", "minimum_replay_size", "state_tm1")
