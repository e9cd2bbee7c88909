"""`DQNLearner` for the compiled loop: its own losses and schedules, with replay on the device."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.compiled.replay import DeviceReplay
from jaxcade.networks import policy
from jaxcade.networks.algorithms import draws
from jaxcade.networks.algorithms.descent import TrainState, count_on
from jaxcade.networks.algorithms.q_learning import without
from jaxcade.networks.calibration import WarmUp
from jaxcade.networks.settings import LAST_SCHEDULED_STEP

if TYPE_CHECKING:
    from jaxcade.learners.dqn import DQNLearner

_KEPT_LOSSES = 100


class _State(NamedTuple):
    train: TrainState
    steps: Any
    steps_owed: Any
    since_copy: Any
    """Updates since the target's last copy, as of the chunk's start."""
    updates: Any
    """In this chunk. `losses` is a ring of the last of theirs."""
    losses: Any
    needs_calibration: Any


class _Memory(NamedTuple):
    stacks: Observation
    keys: Any
    replay: DeviceReplay
    replay_key: Any
    stored_steps: Any
    warm_up: WarmUp


class DQNProgram:
    rollout_steps = 1

    def __init__(self, learner: "DQNLearner", spec: EnvSpec, num_envs: int) -> None:
        self._learner, self._cnn, self._settings = learner, learner.cnn, learner.settings
        self._frame, self._num_envs, self._stacks = spec.blank(), num_envs, learner.prepare(spec, num_envs)

    def blank_memory(self) -> _Memory:
        replay = DeviceReplay.blank(self._frame, self._num_envs, self._settings.replay_capacity)
        keys = draws.new_keys(self._learner.action_handler.rng, self._num_envs + 1)
        return _Memory(self._stacks, keys[1:], replay, keys[0], np.int32(0), WarmUp.blank(self._frame, True))

    def lend(self) -> _State:
        learner, cnn = self._learner, self._cnn
        counts = (
            min(learner._steps, LAST_SCHEDULED_STEP),
            learner._steps_owed,
            cnn.updates % (cnn.target_period or 1),
            0,
        )
        losses = np.zeros(_KEPT_LOSSES, np.float32)
        return _State(cnn.train_state, *np.int32(counts), losses, np.bool_(cnn.needs_calibration))  # type: ignore[call-arg,arg-type,misc]

    def take_back(self, state: _State, steps: int) -> None:
        learner, cnn, updates = self._learner, self._cnn, int(state.updates)
        cnn.accept(state.train)
        cnn.needs_calibration = bool(state.needs_calibration)
        cnn.target_copies += cnn.target_period and (int(state.since_copy) + updates) // cnn.target_period
        learner._steps, learner._steps_owed = learner._steps + steps, int(state.steps_owed)
        learner.action_handler.anneal_to(max(0, learner._steps - learner.minimum_replay_size))
        for loss in np.asarray(state.losses)[np.arange(updates)[-_KEPT_LOSSES:] % _KEPT_LOSSES].tolist():
            learner.costList.append(loss)

    def act(self, state: _State, memory: _Memory, observation: Observation, first: Any) -> tuple[Any, _Memory, None]:
        handler, noise = self._learner.action_handler, memory.keys[0, 1] if self._cnn.settings.noisy else None
        values, stacks = policy.observe(
            self._cnn.module, state.train.variables, memory.stacks, observation, first, noise
        )
        annealed = jnp.maximum(state.steps - self._learner.minimum_replay_size, 0)
        epsilon = handler.value_at(annealed, jnp.maximum)
        actions, keys = draws.epsilon_greedy(memory.keys, values, epsilon)
        return actions, memory._replace(stacks=stacks, keys=keys), None

    def learn(self, state: _State, memory: _Memory, rollout: Rollout, notes: None) -> tuple[_State, _Memory]:
        settings, warmup_steps = self._settings, self._learner.minimum_replay_size
        step = jax.tree.map(lambda part: part[0], self._learner._as_learned(rollout))
        is_calibrating = memory.warm_up.is_on & state.needs_calibration
        warm_up, constants = memory.warm_up._replace(is_on=is_calibrating).watch(
            state.train.constants, rollout.observation, warmup_steps
        )
        stored = count_on(memory.stored_steps, self._num_envs)
        memory = memory._replace(replay=memory.replay.add(step), stored_steps=stored, warm_up=warm_up)
        owed = state.steps_owed + (stored - warmup_steps).clip(0, self._num_envs)
        due, owed = jnp.divmod(owed, settings.update_period_steps)
        state = state._replace(
            train=state.train._replace(constants=constants),
            steps=count_on(state.steps, self._num_envs),
            steps_owed=owed,
            needs_calibration=warm_up.is_on,
        )
        key, starts = memory.replay_key, settings.phase_starts()
        phase = sum(state.steps >= min(start, LAST_SCHEDULED_STEP) for start in starts) - 1
        for index, start in enumerate(starts):
            update = functools.partial(self._update, start, memory.replay)
            state, key = jax.lax.fori_loop(0, due * (phase == index), update, (state, key))
        return state, memory._replace(replay_key=key)

    def _update(self, phase_start: int, replay: DeviceReplay, _: Any, carry: tuple[_State, Any]) -> tuple[_State, Any]:
        (state, key), settings, cnn = carry, self._settings, self._cnn
        n_step = settings.n_step_at(phase_start)
        batch, is_counted = replay.sample(key, settings.batch_size, cnn.frame_stack, n_step, cnn.discount)
        algorithm = without(cnn.algorithm, settings.suspended_at(phase_start))
        train, loss, _ = algorithm.update(state.train, batch, is_counted)
        if cnn.target_period:
            is_due = (state.since_copy + state.updates + 1) % cnn.target_period == 0
            train = train._replace(
                target=jax.tree.map(functools.partial(jnp.where, is_due), train.acting, train.target)
            )
        losses = state.losses.at[state.updates % _KEPT_LOSSES].set(loss)
        return state._replace(train=train, updates=state.updates + 1, losses=losses), draws.following(key)
