"""What the asynchronous learners share: they turn play into gradients, and trade those for weights."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import numpy as np

from jaxcade.envs.global_generators import seed_globals
from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers import ActionHandler, AsyncClient, Rollout
from jaxcade.handlers.action_handler import alias
from jaxcade.handlers.algorithm import Algorithm, State
from jaxcade.handlers.overrides import STEPS
from jaxcade.handlers.random_streams import new_seed, new_stream, stream_state
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.base import Learner
from jaxcade.learners.fitting import check_actions, network_for
from jaxcade.learners.legacy.async_episode import play_episode
from jaxcade.learners.settings.asynchronous import AsyncSettings
from jaxcade.networks import units
from jaxcade.networks.files import legacy_layout
from jaxcade.networks.keys import key_of
from jaxcade.networks.losses.segment import Segment
from jaxcade.networks.model import NOT_FINITE, Model
from jaxcade.networks.optimizer import Gradients
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Array, File, Key, Metrics, Numeric, Saved, Tree
from jaxcade.networks.validation import Settings


@dataclass(frozen=True, kw_only=True)
class AsyncAlgorithm(Algorithm):
    """This algorithm updates in two halves, so that a worker can find the gradients and the host apply them.

    A subclass writes `gradients`, and an `act` whose extras are the memory from before the step.
    """

    def gradients(self, state: State, segment: Segment, key: Key) -> tuple[Gradients, Metrics]:
        """Returns the gradients and the metrics of a stretch of its own play."""
        raise NotImplementedError

    def apply(self, state: State, gradients: Gradients) -> State:
        return state.changed(network=self.optimizer.apply(state.network, gradients, self.now(state).hyperparameters))

    def after_steps(self, state: State, before: Numeric) -> State:
        """Returns the state with whatever has become due since the step count was `before`."""
        return state

    def learn(self, state: State, rollout: Rollout, key: Key) -> State:
        """Finds the gradients and applies them in one call, for use where there are no workers."""

        def update(state: State) -> State:
            gradients, metrics = self.gradients(state, self.segment(state, rollout), key)
            return self.apply(state, gradients).changed(metrics=state.metrics.add(metrics))

        return self.after_steps(self.learn_on_policy(state, rollout, update), state.steps)

    def segment(self, state: State, rollout: Rollout) -> Segment:
        return rollout.segment(jax.tree.map(lambda part: part[0], rollout.extras)).in_units(state.network.reward_unit)


@functools.partial(jax.jit, static_argnames="algorithm")
def _gradients(algorithm: AsyncAlgorithm, state: State, rollout: Rollout, key: Key) -> tuple[Gradients, Metrics]:
    state = algorithm.follow_rewards(state, rollout)
    return algorithm.gradients(state, algorithm.segment(state, rollout), key)


class AsyncLearner(AsyncClient, Learner):
    """An asynchronous learner is either a worker or the one that applies gradients.

    With a `pipe` it is a worker, which sends its gradients to a host. With none it applies gradients itself: its
    workers' under `AsyncLoop`, and its own under `HostLoop`.

    Args:
        num_actions: Unused; the network knows.
        initial_cnn_values: Parameters for the network that `cnn_partial()` builds, or None to keep its own.
        skip_frame: Frames per step. The pipe counts in frames.
        phi_length: The depth of the frame stack.
        async_update_step: Steps between exchanges with the host.
        settings: The `legacy` preset if None. They take the place of the arguments that say the same.
            Give them to the network too.
    """

    settings_class = AsyncSettings
    model_class: ClassVar[type[Model]]
    host_hooks = (*STEPS, "update_global_vars")
    action_handler: ActionHandler
    rollout_steps = alias("async_update_step")

    def __init__(
        self,
        num_actions: int,
        initial_cnn_values: Sequence[Array] | None,
        cnn_partial: Callable[[], Any],
        pipe: Any,
        skip_frame: int = 4,
        phi_length: int = 4,
        async_update_step: int = 5,
        *,
        settings: AsyncSettings | None = None,
    ) -> None:
        AsyncClient.__init__(self, pipe)
        self._check_settings(settings)
        cnn = cnn_partial()
        if settings:
            _check_agreement(settings, cnn.settings)
        settings = settings or self.settings_class(frame_stack=phi_length, rollout_steps=async_update_step)
        if initial_cnn_values is not None:
            cnn.set_parameters(initial_cnn_values)
        self._own(cnn, settings)
        self.skip_frame, self.phi_length = int(skip_frame), settings.frame_stack
        self.async_update_step = settings.rollout_steps
        self.frame_buffer = np.zeros((1, self.phi_length, *_frame_shape(cnn)), np.float32)
        self.loss_list = RecentList()
        self._last_reply = cnn.get_parameters(), {"counter": 0}
        self.starting_memory: Tree = None
        """This is the policy's memory from before the steps that `learn` will get next."""
        self._take_stream(new_stream())

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: AsyncSettings) -> Self:
        cnn = network_for(spec, cls.model_class, load, settings, rng)
        learner = cls(len(spec.actions), None, lambda: cnn, None, spec.frame_skip, settings=settings.fitted_to(cnn))
        learner._take_stream(rng)
        return learner

    def _take_stream(self, rng: np.random.RandomState) -> None:
        self.rng, self.action_handler = rng, self._new_action_handler(rng)

    def _new_action_handler(self, rng: np.random.RandomState) -> ActionHandler:
        return ActionHandler.constant(0, new_seed(rng))

    # Learning

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        self.starting_memory, memory = None, super().prepare(spec, num_envs)
        if not spec.controls:
            self.action_handler.set_legal_actions(spec.actions)
        return memory

    def learn(self, rollout: Rollout) -> None:
        """Learns from the steps since the last call. A worker trades their gradients for the host's weights."""
        self.thread_steps += int(rollout.valid.sum())
        if self.pipe is None:
            return super().learn(rollout)
        rollout, state = self._as_played(rollout), self.state
        found, metrics = _gradients(self._on_host(), state, rollout, self.cnn.next_key())
        gradients, report = legacy_layout.to_list(found.params), self._reported(metrics)
        if not (math.isfinite(report["loss"]) and all(np.isfinite(each).all() for each in gradients)):
            raise FloatingPointError(
                f"the loss turned NaN or infinite; the weights from before it are kept. {NOT_FINITE}"
            )
        self.loss_list.append(report["loss"])
        report |= {"sample": rollout.sample()} if units.statistics_in(state.network.constants) else {}
        parameters, global_vars = self.synchronous_update(gradients, self.thread_steps * self.skip_frame, report)
        constants = state.network.constants | found.statistics | global_vars.get("statistics", {})
        self.state = state.changed(network=state.network._replace(constants=constants))
        self.cnn.set_parameters(parameters)
        self._reach(global_vars)

    def accept(self, state: State) -> None:
        super().accept(state)
        self.update_global_vars(self.global_vars())

    def update_global_vars(self, global_vars: Saved) -> None:
        """Receives the `counter` of all workers' frames after each new set of weights. A subclass may override it."""

    def _reach(self, global_vars: Saved) -> None:
        self._count_frames(global_vars["counter"])
        self.update_global_vars(global_vars)

    def _count_frames(self, frames: int) -> None:
        """Moves on to the step that all workers have reached together."""
        before, steps = self.state.steps, min(frames // self.skip_frame, LAST_SCHEDULED_STEP)
        if steps != before:
            self.state = self._on_host().after_steps(self.state.changed(steps=np.int32(steps)), before)

    def _reported(self, metrics: Metrics) -> Saved:
        return {name: float(value) for name, value in metrics.items()}

    def _note(self, memory: Tree) -> None:
        self.starting_memory = memory if self.starting_memory is None else self.starting_memory

    def _as_played(self, rollout: Rollout) -> Rollout:
        """Returns the rollout shaped, with the first step's memory as its extras, since no later memory is needed."""
        memory, self.starting_memory = self.starting_memory, None
        return self.shaped(rollout._replace(extras=jax.tree.map(lambda part: np.asarray(part)[None], memory)))

    # As the host

    @property
    def shared_steps(self) -> int:
        """Returns the number of steps that all workers have taken together."""
        return int(self.state.steps)

    @property
    def is_warming_up(self) -> bool:
        """Returns whether the host is still fitting the input scaling.

        Workers must all centre their input alike, so they start only after the host has seen some play.
        """
        return self.cnn.needs_calibration and self.pipe is None

    def apply_gradients(self, gradients: Sequence[Array], steps: int, metrics: dict[str, float]) -> None:
        tree = Gradients(legacy_layout.from_list(gradients, like=self.state.network.params), {})
        self.state = self._on_host().apply(self.state, tree)
        self._record(metrics)
        self._reach({"counter": (self.shared_steps + steps) * self.skip_frame})

    def reply(self) -> tuple[list[np.ndarray], Saved]:
        """Returns the answer to a worker's gradients. The host keeps the running statistics for all workers."""
        statistics = jax.device_get(units.statistics_in(self.state.network.constants))
        return self.cnn.get_parameters(), self.global_vars() | {"statistics": statistics}

    def global_vars(self) -> Saved:
        return {"counter": self.shared_steps * self.skip_frame}

    def become_worker(self, pipe: Any, seed: int) -> None:
        """Turns a copy of the host's learner into a worker. It is called in the worker's process."""
        seed_globals(seed)  # for a subclass or an environment that draws from them
        self.pipe, self.thread_steps, self.cnn.key = pipe, 0, key_of(seed)
        self._take_stream(np.random.RandomState(seed))
        self._reach(self.global_vars())

    def get_state(self) -> Saved:
        return super().get_state() | {
            "action_handler": self.action_handler.get_state(),
            "rng": stream_state(self.rng),
            "starting_memory": jax.tree.map(np.array, self.starting_memory),
        }

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.action_handler.set_state(state["action_handler"])
        self.rng.set_state(state["rng"])
        self.starting_memory = state["starting_memory"]

    # One game at a time, as `AsyncLearnerHost` has it

    def set_legal_actions(self, legal_actions: Sequence[int]) -> None:
        if isinstance(self.cnn, Model) and np.ndim(legal_actions) == 1:
            check_actions(self.cnn, len(legal_actions))
        self.action_handler.set_legal_actions(legal_actions)

    def run(self, emulator: Any) -> None:
        while not self.done:
            self.frame_buffer[:] = 0  # a subclass's episode may not think of it
            self.run_episode(emulator)

    def run_episode(self, emulator: Any) -> None:
        play_episode(self, emulator)

    def add_state_to_buffer(self, state: np.ndarray) -> None:
        self.frame_buffer[:] = self.frame_buffer_with(state)

    def frame_buffer_with(self, state: np.ndarray) -> np.ndarray:
        """Returns a copy of the buffer without its oldest frame, and with `state` last."""
        buffer = np.roll(self.frame_buffer, -1, axis=1)
        buffer[0, -1] = state
        return buffer


def _frame_shape(cnn: object) -> tuple[int, ...]:
    """Returns the shape of the network's frames, or 84x84 for a script's own network that does not say."""
    shape = getattr(cnn, "inpShape", None)
    return shape[2:] if isinstance(shape, tuple) else (84, 84)


def _check_agreement(settings: AsyncSettings, networks: Settings) -> None:
    """Refuses settings that differ from the network's own, since they would otherwise be ignored."""
    for name, (_, declared) in settings.declared().items():
        asked = getattr(settings, name)
        if asked not in (declared.default, found := getattr(networks, name, asked)):
            raise ValueError(f"settings has {name} = {asked}, and the network has {found}; give it the same settings")
