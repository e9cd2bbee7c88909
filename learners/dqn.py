"""Deep Q-learning from replay (Mnih and others, 2015): the algorithm, and `DQNLearner`, which holds it.

`off_policy.py` says when an update is due. The update itself is in `networks/algorithms/q_learning.py`.
The batch is drawn in `handlers/replay/ring.py` under the compiled loop, and in `dataset.py` beside it under the host's.
"""

import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, ActionPolicy, Replay, Rollout
from jaxcade.handlers.algorithm import RECENT_UPDATES, Algorithm, Policy
from jaxcade.handlers.exploration import Exploration, own_exploration
from jaxcade.handlers.random_streams import new_seed, new_stream
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.off_policy import Experience, OffPolicy, ReplayState, check_capacity, replay_for
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.learners.shell import version_1, views
from jaxcade.learners.shell.fitting import check_actions, network_for
from jaxcade.learners.shell.learner import Learner
from jaxcade.learners.shell.q_callbacks import QCallbacks
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.calibration import SAMPLE_FRAMES
from jaxcade.networks.cnn import CNN
from jaxcade.networks.model import NOT_FINITE
from jaxcade.networks.parts import resolve
from jaxcade.networks.policy import observe, observe_with_cell
from jaxcade.networks.types import Array, File, Key, Metrics, Part, Saved, Tree
from jaxcade.networks.units import in_points


@dataclass(frozen=True, kw_only=True)
class DQN(OffPolicy):
    """The host loop stores, counts and trains from Python, so that a subclass's `train_batch` is called."""

    exploration: Exploration

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        network, noise = self.descent.network, branch(key.ravel()[-2:], 0) if self.settings.noisy else None
        if network.memory:
            values, _, after = observe_with_cell(network, policy.variables, memory, observation, first, noise)
            return self.exploration(values, policy.steps, key), after, {"values": values, "cell": memory[1]}
        values, stacks = observe(network, policy.variables, memory, observation, first, noise)
        return self.exploration(values, policy.steps, key), stacks, values

    def values(self, policy: Policy, extras: Tree) -> Array:
        return in_points(_action_values(extras).max(-1), policy.variables)

    def update(self, state: ReplayState, key: Key) -> tuple[ReplayState, Metrics]:
        state, loss = self.train_batch(state, key)
        return state, {"loss": loss}

    def train_batch(self, state: ReplayState, key: Key) -> tuple[ReplayState, jax.Array]:
        (store, stored), now = state.replay, self.now(state)
        batch, weights, rows = self.replay.sample(store, key, now)
        network, metrics = self.descent.update(state.network, batch, weights, branch(key, 0), now.numbers)
        store = self.replay.prioritize(store, rows, metrics["errors"], now)
        return state.changed(network=network, replay=Experience(store, stored)), metrics["loss"]


def _action_values(extras: Tree) -> Array:
    return extras["values"] if isinstance(extras, dict) else extras


class DQNLearner(QCallbacks, Learner):
    """Learns action values from rollouts, or from the legacy callbacks.

    Args:
        skip_frame: Frames per decision. Also the depth of the frame stack, unless `settings` gives one.
        load: Weights to start from. They decide the architecture.
        random_state: Draws the batches, and seeds all else. Seeded from NumPy's global generator if None.
        settings: The `legacy` preset if None.
    """

    settings_class: Any = DQNSettings
    algorithm_class: type[Algorithm] = DQN
    rollout_steps = 1
    has_values = overlaps = tolerates_lag = True
    _host_only = (*Learner._host_only, "train_batch")
    _learns_by_stages = True
    _pure_replay = Replay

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
        self._settings = settings = settings or self.settings_class()
        rng, self.skip_frame = random_state or new_stream(), int(skip_frame)
        cnn = self._new_network(num_actions, load, settings, rng)
        self._own(cnn, settings.fitted_to(cnn))
        check_actions(self.cnn, num_actions)
        if settings.noisy and not self.settings.noisy and not settings.epsilon_start:
            raise ValueError("these weights have no noisy layers, so nothing would explore; use another preset")
        self.exp_handler = self._new_replay(rng, settings.replay_capacity)
        epsilon = settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps
        self.action_handler = ActionHandler(epsilon, rng=new_stream(rng))
        if settings.environment:
            self.set_legal_actions(settings.environment.actions)
        self.minimum_replay_size, self.costList, self.state_tm1 = settings.warmup_steps, RecentList(), None
        self._extras = deque(maxlen=2)  # a loop lags by one step, so any older were abandoned
        self._running_losses: list[jax.Array] = []
        self._snapshots: deque[Tree] = deque(maxlen=2)
        """The older weights are known to be sound, as later losses have turned out finite."""

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: DQNSettings) -> Self:
        return cls(spec.frame_skip, len(spec.actions), load, rng, settings=settings)

    def _new_network(self, num_actions: int, load: File | None, settings: DQNSettings, rng: Any) -> CNN:
        stack, options = settings.frame_stack or self.skip_frame, {"target_period": settings.target_period_updates}
        if settings.environment:
            return network_for(settings.environment, CNN, load, settings.replace(frame_stack=stack), rng, **options)
        legacy: dict[str, Any] = options | {"settings": settings, "seed": new_seed(rng)}
        return self._legacy_network(stack, num_actions, **legacy) if load is None else CNN.from_file(load, **legacy)

    def _legacy_network(self, stack: int, num_actions: int, **options: Any) -> CNN:
        return CNN((None, stack, 84, 84), num_actions, **options)

    # Settings and parts

    @property
    def discount(self) -> float:
        return self.cnn.discount

    @discount.setter
    def discount(self, discount: float) -> None:
        self.cnn.discount = discount

    def _change(self, settings: DQNSettings, changes: dict[str, Any]) -> None:
        if bool(settings.target_period_steps) != bool(self.settings.target_period_steps):
            raise ValueError("target_period_steps cannot be switched on or off once a learner is built")
        super()._change(settings, changes)
        if changes.keys() & {"target_period_steps", "update_period_steps"}:
            self.cnn.target_period = settings.target_period_updates
        self.minimum_replay_size = changes.get("warmup_steps", self.minimum_replay_size)

    def _set_by_hand(self) -> dict[str, Any]:
        return super()._set_by_hand() | {"warmup_steps": int(self.minimum_replay_size)}

    def _parts(self) -> dict[str, Part]:
        count = self._past_warm_up(vars(self).get("_state"))
        usual = views.epsilon_greedy_like(self.action_handler, count, self.minimum_replay_size)
        replay = self._own_replay() or replay_for(self.cnn.module, self._pure_replay)
        return super()._parts() | {"exploration": own_exploration(self.settings) or usual, "replay": replay}

    def _host_parts(self) -> dict[str, Part]:
        exploration = own_exploration(self.settings) or views.through_handler(self.action_handler)
        replay = views.Jitted(own) if (own := self._own_replay()) else self._through_exp_handler()
        return {"descent": views.ThroughCNN(self.cnn), "exploration": exploration, "replay": replay}

    @property
    def _bypasses_exp_handler(self) -> bool:
        return bool(self.settings.replay or self.settings.torso)

    def _own_replay(self) -> Part:
        """Any that the host loop keeps on the device."""
        if self.settings.torso:
            return replay_for(self.cnn.module)
        return self.settings.replay and resolve(self.settings.replay, "replay", "init", "add", "sample", "prioritize")

    def _through_exp_handler(self) -> Part:
        return views.ThroughDataSet(self.exp_handler)

    def _past_warm_up(self, state: ReplayState | None) -> int:
        return max(0, int(state.steps) - self.minimum_replay_size) if state else 0

    # Learning

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        check_capacity(self.exp_handler.max_steps, num_envs, self.exp_handler.phi_length + self.settings.longest_window)
        return super().prepare(spec, num_envs)

    def learn(self, rollout: Rollout) -> None:
        """Stores a rollout and starts the updates that are due, without waiting for them."""
        self.finish_updates()
        self._open_own_replay(rollout.action.shape[1])
        self._train(self._on_host().store(self.state, self.shaped(self._with_extras(rollout))))

    def train_batch(self) -> jax.Array:
        """One update from replay. Returns its loss."""
        state, loss = self._on_host().train_batch(
            self._state.changed(network=self.cnn.train_state), self.cnn.next_key()
        )
        self.cnn.train_state, self._state = state.network, state.changed(network=None)
        return loss

    def finish_updates(self) -> None:
        """Waits for running updates. If a loss is not finite, goes back to sound weights and raises."""
        losses, self._running_losses = [np.asarray(loss).item() for loss in self._running_losses], []
        if not all(map(math.isfinite, losses)):
            self.cnn.restart_from(self._snapshots[0])
            step = f"{self._state.steps:,}"
            raise FloatingPointError(
                f"the loss turned NaN or infinite by step {step}; the last good weights are kept. {NOT_FINITE}"
            )
        for loss in losses:
            self.costList.append(loss)
        if self.cnn.updates % RECENT_UPDATES < len(losses):
            self._snapshots.append(self.cnn.get_variables())

    def _train(self, state: ReplayState) -> None:
        """`state` has just counted some steps."""
        due = 0
        if steps := int(state.steps_owed - self._state.steps_owed):
            self.action_handler.anneal(steps)
            if self._bypasses_exp_handler or self.exp_handler.can_sample():
                state, due = self._on_host().updates_due(state)
        self.state = state
        if due and not self._snapshots:
            self._snapshots.append(self.cnn.get_variables())
        for _ in range(due):
            loss = self.train_batch()
            self._running_losses.append(loss)

    def _open_own_replay(self, num_envs: int) -> None:
        if self._bypasses_exp_handler:
            self._open_replay(self.exp_handler.blank(), num_envs)

    def _note(self, extras: Tree) -> None:
        self.latest_outputs = np.asarray(_action_values(extras))
        if self._bypasses_exp_handler or self._pure_replay is not Replay:  # uniform replay has no use for them
            super()._note(extras if self.settings.torso else self.latest_outputs)

    # The compiled loop

    def check_compiles(self, spec: EnvSpec) -> None:
        super().check_compiles(spec)
        if self.action_handler.action_policy is not ActionPolicy.eGreedy:
            raise ValueError("only the host loop explores by ActionPolicy.randVals; give an exploration of your own")

    def adopt(self, state: ReplayState) -> None:
        before = self._past_warm_up(self._state)
        super().adopt(state)
        views.follow(self.action_handler, before, self._past_warm_up(state))

    def _record(self, figures: dict[str, float]) -> None:
        self.costList.append(figures["loss"])

    # Callbacks

    def life_lost(self) -> None:
        if self.settings.life_ends_return:
            self.exp_handler.end_return()

    def _noise(self) -> Key:
        return self.cnn.next_key() if self.cnn.settings.noisy else None

    def _choose(self, values: np.ndarray) -> np.integer:
        if explore := own_exploration(self.settings):
            values = values / np.asarray(self.cnn.train_state.reward_unit)
            return self.action_handler.actions[int(explore(values[None], self._state.steps, self.cnn.next_key())[0])]
        return super()._choose(values)

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        """Stores the step as unfinished: `game_over` may yet mark it terminal."""
        if self._bypasses_exp_handler:
            raise ValueError(
                "the legacy callbacks use `exp_handler`, and not a replay of your own or a torso's; use a loop"
            )
        step = self.shaped(Rollout.of_one(frame, action, reward, successor))
        super()._remember(frame, action, step.reward[0, 0], successor)
        size = self.exp_handler.size  # a script may have filled the replay itself
        if self.cnn.needs_calibration and size > self.minimum_replay_size:
            self.cnn.calibrate(self.exp_handler.frames(SAMPLE_FRAMES))
        state = self.state.changed(replay=Experience(steps=np.int32(size - 1)))
        self._train(self._on_host().count(state, step))
        self.finish_updates()

    # Reporting and saving

    def get_cost_list(self) -> list[float]:
        return self.costList

    def metrics(self) -> dict[str, float | None]:
        """Figures for a log. The loss is the mean of the last 100."""
        self.finish_updates()
        own = own_exploration(self.settings)
        return {
            "updates": self.cnn.updates,
            **({"target_copies": self.cnn.target_copies} if self.cnn.target_period else {}),
            "loss": fmean(self.costList[-RECENT_UPDATES:]) if self.costList else None,
            **(own.metrics(self._state.steps) if own else {"epsilon": self.action_handler.curr_rand_val}),
        }

    def get_state(self) -> Saved:
        return super().get_state() | {
            **{name: getattr(self, name).get_state() for name in ("exp_handler", "action_handler")},
            **{name: getattr(self, name) for name in ("minimum_replay_size", "state_tm1")},
            "losses": np.array(self.costList),
            "replay_envs": self._replay_envs,
        }

    def set_state(self, state: Saved) -> None:
        version_1.take_up_recipe(self, state)
        self.exp_handler.set_state(state["exp_handler"])
        self.action_handler.set_state(state["action_handler"])
        self.minimum_replay_size, self.state_tm1 = state["minimum_replay_size"], state["state_tm1"]
        self.costList[:], self._running_losses = state["losses"].tolist(), []
        self._snapshots.clear()
        self._open_own_replay(state.get("replay_envs", 0))
        super().set_state(state)
