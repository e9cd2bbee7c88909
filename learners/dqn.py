"""Deep Q-learning from replay (Mnih and others, 2015): its update, the algorithm, and `DQNLearner`, which holds it.

`off_policy.py` says when an update is due, and draws its batch.
"""

import functools
import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar, Self

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, ActionPolicy, DataSet, Rollout
from jaxcade.handlers.algorithm import RECENT_UPDATES, Policy
from jaxcade.handlers.exploration import Exploration, own_exploration
from jaxcade.handlers.overrides import CALLBACKS, STEPS, users_own
from jaxcade.handlers.random_streams import new_seed, new_stream
from jaxcade.handlers.recent_list import RecentList
from jaxcade.handlers.replay.on_host import HostReplay
from jaxcade.learners.base import Learner
from jaxcade.learners.fitting import blank_q_memory, check_actions, network_for
from jaxcade.learners.legacy import q_callbacks
from jaxcade.learners.legacy.base import learner
from jaxcade.learners.off_policy import Experience, OffPolicy, ReplayState, check_capacity
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.networks.calibration import SAMPLE_FRAMES
from jaxcade.networks.cnn import CNN
from jaxcade.networks.keys import fold_in
from jaxcade.networks.losses.augmentation import shifted
from jaxcade.networks.losses.equations import bootstrap, chosen, regret
from jaxcade.networks.losses.q_learning import ActionValues, Munchausen, Passes, check_shape
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.model import NOT_FINITE
from jaxcade.networks.optimizer import Gradients, Optimizer, TrainState
from jaxcade.networks.parts import resolve
from jaxcade.networks.policy import observe
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, File, Hyperparameters, Key, Metrics, Numeric, Part, Saved, Tree
from jaxcade.networks.units import in_points


def greedy_target(batch: Batch, q: ActionValues, settings: ScheduledSettings) -> tuple[jax.Array, jax.Array]:
    """Returns each row's reward, and the probability of each action in its next state, as every target rule does.

    This is the usual rule, which gives all the probability to the best next action.
    """
    best = (q.online_next if settings.double_q else q.target_next).argmax(-1)
    rewards = batch.returns - settings.action_gap * regret(q.online, batch.actions)
    return rewards, jax.nn.one_hot(best, q.online.shape[-1])


TARGET_RULES: dict[Part, Part] = {None: greedy_target, "greedy": greedy_target, "munchausen": Munchausen()}


def td_gradients(
    optimizer: Optimizer,
    network: TrainState,
    batch: Batch,
    weights: Numeric,
    key: Key,
    hyperparameters: Hyperparameters,
) -> tuple[Gradients, Metrics]:
    """Returns the gradients of the mean weighted TD loss, and metrics with that `loss` and each row's `errors`."""
    now, head = ScheduledSettings(optimizer.settings, hyperparameters), optimizer.network.head
    target_rule = resolve(TARGET_RULES.get(now.target, now.target), "target", "__call__")
    network, batch = shifted(network, batch, fold_in(key, 2), now)
    passes = Passes(optimizer.network, network, batch, key)

    def loss(online: jax.Array) -> tuple[jax.Array, Metrics]:
        rewards, next_probs = target_rule(batch, q := passes.action_values(online), now)
        check_shape("the target rule's rewards", rewards, batch.actions.shape)
        check_shape("the target rule's probabilities", next_probs, q.online.shape)
        taken, ahead = chosen(batch.here(online), batch.actions), head.mix(passes.target_next, next_probs)
        targets = bootstrap(rewards, batch.discounts, head.outcomes(ahead))  # reward + discount * next value
        losses = head.loss(taken, targets, ahead)  # half the squared error, for the plain head
        check_shape("the losses", losses, batch.actions.shape)
        return (weights * losses).mean(), {"errors": head.errors(taken, targets, losses)}

    inputs = batch.inputs(optimizer.network, network.variables_with(network.params))
    return optimizer.gradients(network, loss, key, *inputs, method="outputs")


@functools.partial(jax.jit, static_argnames="optimizer", donate_argnames="network", inline=True)
def q_step(
    optimizer: Optimizer,
    network: TrainState,
    batch: Batch,
    weights: Numeric,
    key: Key,
    hyperparameters: Hyperparameters,
) -> tuple[TrainState, Metrics]:
    """Makes one step of the optimiser down the TD loss, and returns the new network and the metrics."""
    gradients, metrics = td_gradients(optimizer, network, batch, weights, key, hyperparameters)
    return optimizer.apply(network, gradients, hyperparameters), metrics


@dataclass(frozen=True, kw_only=True)
class DQN(OffPolicy):
    """DQN explores by its action values, and regresses them on targets from a copy of the network."""

    exploration: Exploration
    target_period: int
    """The target network is refreshed once in this many updates. It is 0 where there is no target network."""

    def update(self, state: ReplayState, batch: Batch, weights: Numeric, key: Key) -> tuple[ReplayState, Metrics]:
        updates = state.network.updates + 1  # counted out here, so that the host need not wait for the step
        network, metrics = q_step(self.optimizer, state.network, batch, weights, key, self.now(state).hyperparameters)
        return state.changed(network=network._replace(updates=updates).with_target_every(self.target_period)), metrics

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        noise = fold_in(key.ravel()[-2:], 0) if self.settings.noisy else None
        if self.network.memory:
            values, _, after = self.observe(policy, memory, observation, first, noise)
            return self.exploration(values, policy.steps, key), after, {"values": values, "cell": memory[1]}
        values, stacks = observe(self.network, policy.variables, memory, observation, first, noise)
        return self.exploration(values, policy.steps, key), stacks, values

    def values(self, policy: Policy, extras: Tree) -> Array:
        return in_points(_action_values(extras).max(-1), policy.variables)

    def check(self, spec: EnvSpec, num_envs: int) -> None:
        """Checks nothing, since the learner checks its `exp_handler`, which a script may have replaced."""


def _action_values(extras: Tree) -> Array:
    return extras["values"] if isinstance(extras, dict) else extras


class DQNLearner(Learner, learner):
    """This learner learns action values from rollouts, or from the legacy callbacks.

    Args:
        skip_frame: Frames per decision. Also the depth of the frame stack, unless `settings` gives one.
        load: Weights to start from. They decide the architecture.
        random_state: Draws the batches, and seeds all else. Seeded from NumPy's global generator if None.
        settings: The `legacy` preset if None.
    """

    settings_class = DQNSettings
    algorithm_class: ClassVar[type[DQN]] = DQN
    has_values = overlaps = tolerates_lag = True
    latest_outputs: np.ndarray
    """These are the action values behind the last `act`."""
    _played_frame: Observation = None
    _replay_takes_values = False

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: DQNSettings | None = None,
    ) -> None:
        self._check_settings(settings)
        settings = settings or self._legacy_settings(skip_frame)
        rng, self.skip_frame, self.rollout_steps = random_state or new_stream(), int(skip_frame), 1
        cnn = self._new_network(num_actions, load, settings, rng)
        cnn.step = q_step
        self._own(cnn, settings.fitted_to(cnn))
        check_actions(cnn, num_actions)
        if settings.noisy and not self.settings.noisy and not settings.epsilon_start:
            raise ValueError("these weights have no noisy layers, so nothing would explore; use another preset")
        self.exp_handler = self._new_dataset(rng)
        epsilon = settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps
        self.action_handler = ActionHandler(epsilon, rng=new_stream(rng))
        if settings.environment:
            self.set_legal_actions(settings.environment.actions)
        self.minimum_replay_size, self.costList, self.state_tm1 = settings.warmup_steps, RecentList(), None
        self._extras = deque(maxlen=2)  # a loop lags by one step, so any older were abandoned
        self._running_losses: list[jax.Array] = []
        self._snapshots: deque[Tree] = deque(maxlen=2)
        """This holds two snapshots of the weights. The older is known to be sound, as later losses were finite."""

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: DQNSettings) -> Self:
        return cls(spec.frame_skip, len(spec.actions), load, rng, settings=settings)

    def _legacy_settings(self, skip_frame: int) -> DQNSettings:
        return self.settings_class()

    def _new_network(self, num_actions: int, load: File | None, settings: DQNSettings, rng: Any) -> CNN:
        stack, options = settings.frame_stack or self.skip_frame, {"target_period": settings.target_period_updates}
        if settings.environment:
            return network_for(settings.environment, CNN, load, settings.replace(frame_stack=stack), rng, **options)
        legacy: Saved = options | {"settings": settings, "seed": new_seed(rng)}
        return self._legacy_network(stack, num_actions, **legacy) if load is None else CNN.from_file(load, **legacy)

    def _legacy_network(self, stack: int, num_actions: int, **options: Any) -> CNN:
        return CNN((None, stack, 84, 84), num_actions, **options)

    def _new_dataset(self, rng: np.random.RandomState) -> DataSet:
        return q_callbacks.new_dataset(self, rng, self.settings.replay_capacity)

    # Settings and parts

    @property
    def discount(self) -> float:
        return self.cnn.discount

    @discount.setter
    def discount(self, discount: float) -> None:
        self.cnn.discount = discount

    def _change(self, settings: DQNSettings, changes: Saved) -> None:
        if bool(settings.target_period_steps) != bool(self.settings.target_period_steps):
            raise ValueError("target_period_steps cannot be switched on or off once a learner is built")
        super()._change(settings, changes)
        if changes.keys() & {"target_period_steps", "update_period_steps"}:
            self.cnn.target_period = settings.target_period_updates
        self.minimum_replay_size = changes.get("warmup_steps", self.minimum_replay_size)

    def _set_by_hand(self) -> Saved:
        return super()._set_by_hand() | {"warmup_steps": int(self.minimum_replay_size)}

    def parts(self) -> dict[str, Part]:
        usual = self.action_handler.as_pure(self._past_warm_up(self._holder.state), delay=self.minimum_replay_size)
        return {"exploration": own_exploration(self.settings) or usual, "target_period": self.cnn.target_period}

    def _host_parts(self) -> dict[str, Part]:
        if not self.uses_exp_handler:
            return self.parts()
        exploration = own_exploration(self.settings) or self.action_handler
        return {"exploration": exploration, "replay": self._host_replay(), "target_period": self.cnn.target_period}

    def _host_replay(self) -> HostReplay:
        return HostReplay(self.exp_handler)

    @functools.cached_property
    def uses_exp_handler(self) -> bool:
        """Returns whether the host loop fills `exp_handler`. Otherwise all of `learn` is compiled, with its replay."""
        is_users = users_own(self.algorithm_class, ["learn"]) or users_own(self, ["parts"])
        return not (self.settings.replay or self.settings.torso or is_users)

    @property
    def host_hooks(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*STEPS, *CALLBACKS, "train_batch") if self.uses_exp_handler else STEPS

    def host_only_part(self) -> str:
        is_noisy = self.action_handler.action_policy is ActionPolicy.randVals
        return "ActionPolicy.randVals explores in Python" if is_noisy else super().host_only_part()

    def _past_warm_up(self, state: ReplayState | None) -> int:
        return max(0, int(state.steps) - self.minimum_replay_size) if state else 0

    # Learning

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        window = self.exp_handler.phi_length + self.settings.longest_window
        check_capacity(self.exp_handler.max_steps, num_envs, window * (1 + self.settings.hindsight_goals))
        super().prepare(spec, num_envs)
        self.set_legal_actions(spec.actions)
        return blank_q_memory(self.cnn, num_envs)

    def learn(self, rollout: Rollout) -> None:
        """Stores a rollout and starts the updates that are due, without waiting for them."""
        if not self.uses_exp_handler:
            return super().learn(rollout)
        self.finish_updates()
        self._train(self._on_host().store(self.state, self._as_played(rollout)))

    def train_batch(self) -> jax.Array:
        """Makes one update from `exp_handler`, and returns its loss."""
        self.state, metrics = self._on_host().train_batch(self.state, self.cnn.next_key())
        return metrics["loss"]

    def finish_updates(self) -> None:
        """Waits for running updates. If a loss is not finite, it goes back to sound weights and raises."""
        losses, self._running_losses = [np.asarray(loss).item() for loss in self._running_losses], []
        if not all(map(math.isfinite, losses)):
            self.cnn.restart_from(self._snapshots[0])
            step = f"{self.state.steps:,}"
            raise FloatingPointError(
                f"the loss turned NaN or infinite by step {step}; the last good weights are kept. {NOT_FINITE}"
            )
        for loss in losses:
            self.costList.append(loss)
        if losses and self.cnn.updates % RECENT_UPDATES < len(losses):
            self._snapshots.append(self.cnn.get_variables())

    def _train(self, state: ReplayState) -> None:
        """Takes a state that has just counted some steps, and starts the updates that those have made due."""
        due = 0
        if steps := int(state.steps_owed - self.state.steps_owed):
            self.action_handler.anneal(steps)
            if self.exp_handler.can_sample():
                state, due = self._on_host().updates_due(state)
        self.state = state
        if due and not self._snapshots:
            self._snapshots.append(self.cnn.get_variables())
        for _ in range(due):
            loss = self.train_batch()
            self._running_losses.append(loss)

    def accept(self, state: Any) -> None:
        before = self._past_warm_up(self.state)
        super().accept(state)
        self.action_handler.anneal_between(before, self._past_warm_up(state))

    def _record(self, metrics: dict[str, float]) -> None:
        self.costList.append(metrics["loss"])

    def _note(self, extras: Tree) -> None:
        self.latest_outputs = np.asarray(_action_values(extras))
        if self._replay_takes_values or not self.uses_exp_handler:
            super()._note(extras if self.settings.torso else self.latest_outputs)

    # The legacy callbacks

    check_env = q_callbacks.check_env
    set_legal_actions = q_callbacks.set_legal_actions
    frames_processed = q_callbacks.frames_processed
    get_game_action = q_callbacks.get_game_action
    game_over = q_callbacks.game_over
    episode_cut = q_callbacks.episode_cut
    episode_started = q_callbacks.episode_started

    def life_lost(self) -> None:
        if self.settings.life_ends_return:
            self.exp_handler.end_return()

    def get_action(self, processed_screens: Observation) -> np.ndarray:
        """Returns the action values of a batch of one stack."""
        return q_callbacks.get_action(self, processed_screens, self.cnn.next_key() if self.cnn.settings.noisy else None)

    def get_cost_list(self) -> list[float]:
        return self.costList

    def _choose(self, values: np.ndarray) -> np.integer:
        if explore := own_exploration(self.settings):
            values = values / np.asarray(self.cnn.train_state.reward_unit)
            return self.action_handler.actions[int(explore(values[None], self.state.steps, self.cnn.next_key())[0])]
        return self.action_handler.action_vect_to_game_action(values)

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        """Stores the step as unfinished: `game_over` may yet mark it terminal."""
        if not self.uses_exp_handler:
            raise ValueError(
                "the legacy callbacks use `exp_handler`, and not a replay of your own or a torso's; use a loop"
            )
        algorithm = self._on_host()
        self.state, step = algorithm.as_stored(
            self.state, self.shaped(Rollout.of_one(frame, action, reward, successor))
        )
        self.exp_handler.add_sample(frame, int(action), step.reward[0, 0], False)
        size = self.exp_handler.size  # a script may have filled the replay itself
        if self.cnn.needs_calibration and size > self.minimum_replay_size:
            self.cnn.calibrate(self.exp_handler.frames(SAMPLE_FRAMES))
        self._train(algorithm.count(self.state.changed(replay=Experience(steps=np.int32(size - 1))), step))
        self.finish_updates()

    def _forget_frame(self) -> None:
        self.state_tm1 = None

    # Reporting and saving

    def metrics(self) -> dict[str, float | None]:
        """Returns metrics for a log. The loss is the mean of the last 100."""
        self.finish_updates()
        own = own_exploration(self.settings)
        return {
            "updates": self.cnn.updates,
            **({"target_copies": self.cnn.target_copies} if self.cnn.target_period else {}),
            "loss": fmean(self.costList[-RECENT_UPDATES:]) if self.costList else None,
            **(own.metrics(self.state.steps) if own else {"epsilon": self.action_handler.curr_rand_val}),
        }

    def get_state(self) -> Saved:
        return super().get_state() | {
            **{name: getattr(self, name).get_state() for name in ("exp_handler", "action_handler")},
            **{name: getattr(self, name) for name in ("minimum_replay_size", "state_tm1")},
            "losses": np.array(self.costList),
        }

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.exp_handler.set_state(state["exp_handler"])
        self.action_handler.set_state(state["action_handler"])
        self.minimum_replay_size, self.state_tm1 = state["minimum_replay_size"], state["state_tm1"]
        self.costList[:], self._running_losses = state["losses"].tolist(), []
        self._snapshots.clear()
