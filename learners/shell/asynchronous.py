"""What the asynchronous learners share: they turn play into gradients, and trade those for weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxcade.envs import Environment
from jaxcade.envs.global_generators import seed_globals
from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers import ActionHandler, AsyncClient, Rollout
from jaxcade.handlers.action_handler import alias
from jaxcade.handlers.random_streams import new_seed, new_stream, stream_state
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.settings.asynchronous import AsyncSettings
from jaxcade.learners.shell.async_episode import play_episode
from jaxcade.learners.shell.fitting import network_for
from jaxcade.learners.shell.learner import Learner
from jaxcade.networks import units
from jaxcade.networks.algorithms.draws import key_of
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.files.stored import stored_architecture
from jaxcade.networks.model import NOT_FINITE
from jaxcade.networks.types import Array, File, Saved, Tree
from jaxcade.networks.validation import LAST_SCHEDULED_STEP, Settings

_ONE_GAME_METHODS = ("run", "run_episode", "get_action", "get_game_action", "add_state_to_buffer")


class AsyncLearner(AsyncClient, Learner, ABC):
    """With a `pipe` it is a worker, which sends its gradients to a host. With none it applies gradients itself:
    its workers' under `AsyncLoop`, and its own under `HostLoop`.

    Args:
        num_actions: Unused; the network knows.
        initial_cnn_values: Parameters for the network that `cnn_partial()` builds, or None to keep its own.
        skip_frame: Frames per step. The pipe counts in frames.
        phi_length: The depth of the frame stack.
        async_update_step: Steps between exchanges with the host.
        settings: The `legacy` preset if None. They take the place of the arguments that say the same.
            Give them to the network too.

    A variant overrides `shape_rewards` or `accumulate`.
    """

    settings_class: Any = AsyncSettings
    action_handler: ActionHandler
    rollout_steps = alias("async_update_step")
    _host_only = (*Learner._host_only, *_ONE_GAME_METHODS[:2], "accumulate", "apply_gradients", "update_global_vars")
    _learns_by_stages = True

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
        self.settings_class.check_kind(settings)
        self.cnn = cnn_partial()
        if settings:
            _check_agreement(settings, self.cnn.settings)
        settings = settings or self.settings_class(frame_stack=phi_length, rollout_steps=async_update_step)
        if initial_cnn_values is not None:
            self.cnn.set_parameters(initial_cnn_values)
        self._own(self.cnn, settings)
        self.skip_frame, self.phi_length = int(skip_frame), settings.frame_stack
        self.async_update_step = settings.rollout_steps
        self.frame_buffer = np.zeros((1, self.phi_length, *_frame_shape(self.cnn)), np.float32)
        self.loss_list = RecentList()
        self.shared_steps = 0
        """Those of all workers, where there is no pipe."""
        self._last_reply = self.cnn.get_parameters(), self.global_vars()
        self.starting_memory: Tree = None
        """The policy's memory before the steps that `learn` will get next."""
        self._take_stream(new_stream())

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """A learner with no pipe, and a preset that is fitted to `env`. Any setting may be changed by name."""
        if load is not None and stored_architecture(load).get("lstm") and "lstm" in cls.settings_class.declared():
            changes |= {"lstm": True}  # the preset's rollouts depend on it
        return super().for_env(env, preset, seed=seed, load=load, **changes)

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: AsyncSettings) -> Self:
        cnn = network_for(spec, cls.network_class, load, settings, rng)
        learner = cls(len(spec.actions), None, lambda: cnn, None, spec.frame_skip, settings=settings.fitted_to(cnn))
        learner._take_stream(rng)
        return learner

    def _take_stream(self, rng: np.random.RandomState) -> None:
        self.rng, self.action_handler = rng, self._new_action_handler(rng)

    def _new_action_handler(self, rng: np.random.RandomState) -> ActionHandler:
        return ActionHandler.constant(0, new_seed(rng))

    # Batches

    @classmethod
    def overridden_callbacks(cls) -> list[str]:
        """None, as workers are never driven through callbacks. What they would bypass is refused."""
        return []

    @classmethod
    def check_overrides(cls) -> None:
        """Apart from `prepare`, which also runs under `GameHandler`, where these callbacks are called."""
        if not (skipped := [name for name in super().overridden_callbacks() if name not in _ONE_GAME_METHODS]):
            return
        if not (called := cls.users_own(("act", "learn"))):
            raise ValueError(
                f"{cls.__name__} overrides {' and '.join(skipped)}, which only GameHandler and its scripts call. "
                "Run it there, or override `shape_rewards`, `accumulate` or `act`."
            )
        cls._warn_of_bypass(skipped, called)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        if own := self.users_own(_ONE_GAME_METHODS):
            raise ValueError(
                f"{type(self).__name__} overrides {' and '.join(own)}, which only AsyncLearnerHost calls. "
                "Run it there, or override `shape_rewards`, `accumulate` or `act`."
            )
        self.starting_memory = None
        return super().prepare(spec, num_envs)

    def _note(self, memory: Tree) -> None:
        self.starting_memory = memory if self.starting_memory is None else self.starting_memory

    # One game at a time, as `AsyncLearnerHost` has it

    def run(self, emulator: Any) -> None:
        while not self.done:
            self.frame_buffer[:] = 0  # a subclass's episode may not think of it
            self.run_episode(emulator)

    def run_episode(self, emulator: Any) -> None:
        play_episode(self, emulator)

    def add_state_to_buffer(self, state: np.ndarray) -> None:
        self.frame_buffer[:] = self.frame_buffer_with(state)

    def frame_buffer_with(self, state: np.ndarray) -> np.ndarray:
        """A copy of the buffer without its oldest frame, and with `state` last."""
        buffer = np.roll(self.frame_buffer, -1, axis=1)
        buffer[0, -1] = state
        return buffer

    # Learning

    @property
    def is_warming_up(self) -> bool:
        """Workers must all centre their input alike, so they start only after the host has seen some play."""
        return self.cnn.needs_calibration and self.pipe is None

    def learn(self, rollout: Rollout) -> None:
        """Turns the steps since the last call into gradients, and trades those for new weights."""
        memory, self.starting_memory = self.starting_memory, None
        steps = int(rollout.valid.sum())
        self.thread_steps += steps
        if self.is_warming_up:
            AsyncLearner.adopt(self, self._on_host().watch(self.lend(), self.shaped(rollout)))
            return
        rollout, sample = self.shaped(rollout), None
        if units.statistics_in(self.cnn.train_state.constants):
            sample = rollout.sample()
            self.cnn.follow(sample._replace(vectors=None))
        figures = self.accumulate(rollout.segment(memory))
        gradients = self.cnn.get_gradients()
        self.cnn.clear_gradients()
        if not (math.isfinite(figures["loss"]) and all(np.isfinite(each).all() for each in gradients)):
            raise FloatingPointError(
                f"the loss turned NaN or infinite; the weights from before it are kept. {NOT_FINITE}"
            )
        self.loss_list.append(figures["loss"])
        if self.pipe is None:
            if sample:
                self.cnn.follow(sample._replace(reward=None))
            self.apply_gradients(gradients, steps, figures)
            return
        report = figures | {"sample": sample} if sample else figures
        parameters, global_vars = self.synchronous_update(gradients, self.thread_steps * self.skip_frame, report)
        self.cnn.set_parameters(parameters)
        if statistics := global_vars.get("statistics"):
            self.cnn.train_state = self.cnn.train_state._replace(constants=self.cnn.train_state.constants | statistics)
        self._follow(global_vars)

    @abstractmethod
    def accumulate(self, segment: Segment) -> dict[str, float]:
        """Leaves gradients in `cnn`. Returns figures for the log, with a `loss` among them."""

    def update_global_vars(self, global_vars: dict[str, Any]) -> None:
        """Follows each new set of weights, with the `counter` of all workers' frames."""

    def _learn_from(self, memory: Tree, rollout: Rollout) -> None:
        self.starting_memory = memory
        self.learn(rollout)

    def _follow(self, global_vars: dict[str, Any]) -> None:
        steps = min(global_vars["counter"] // self.skip_frame, LAST_SCHEDULED_STEP)
        self.cnn.numbers = self.settings.numbers_at(steps)
        if self.settings.hold_fading_steps:  # acting reads the step from the state
            self._state = self._state.changed(steps=np.int32(steps))
        self.update_global_vars(global_vars)

    def lend(self) -> Any:
        return super().lend().changed(steps=np.int32(min(self.shared_steps, LAST_SCHEDULED_STEP)))

    def adopt(self, state: Any) -> None:
        super().adopt(state)
        self.shared_steps = max(self.shared_steps, int(state.steps))

    # As the host

    def apply_gradients(self, gradients: Sequence[Array], steps: int, figures: dict[str, float]) -> None:
        self.cnn.gradient_step(gradients, self.settings.rate_share_at(self.shared_steps))
        self.shared_steps += steps
        self._record(figures)
        self._follow(self.global_vars())

    def reply(self) -> tuple[list[np.ndarray], dict[str, Any]]:
        """Returns the answer to a worker's gradients. The host keeps the running statistics for all workers."""
        statistics = jax.device_get(units.statistics_in(self.cnn.train_state.constants))
        return self.cnn.get_parameters(), self.global_vars() | {"statistics": statistics}

    def global_vars(self) -> dict[str, Any]:
        return {"counter": self.shared_steps * self.skip_frame}

    def become_worker(self, pipe: Any, seed: int) -> None:
        """Called on a copy of the host's learner, in the worker's process."""
        seed_globals(seed)  # for a subclass or an environment that draws from them
        self.pipe, self.thread_steps, self.cnn.key = pipe, 0, key_of(seed)
        self._take_stream(np.random.RandomState(seed))
        self._follow(self.global_vars())

    def get_state(self) -> Saved:
        return super().get_state() | {
            "action_handler": self.action_handler.get_state(),
            "rng": stream_state(self.rng),
            "shared_steps": self.shared_steps,
            "starting_memory": jax.tree.map(np.array, self.starting_memory),
        }

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.action_handler.set_state(state["action_handler"])
        self.rng.set_state(state["rng"])
        self.shared_steps, self.starting_memory = state["shared_steps"], state["starting_memory"]
        self.cnn.numbers = self.settings.numbers_at(self.lend().steps)


def _frame_shape(cnn: Any) -> tuple[int, ...]:
    """A script's own network need not say."""
    shape = getattr(cnn, "inpShape", None)
    return shape[2:] if isinstance(shape, tuple) else (84, 84)


def _check_agreement(settings: AsyncSettings, networks: Settings) -> None:
    """What is asked of the learner's network would otherwise be ignored."""
    for name, (_, declared) in settings.declared().items():
        asked = getattr(settings, name)
        if asked not in (declared.default, found := getattr(networks, name, asked)):
            raise ValueError(f"settings has {name} = {asked}, and the network has {found}; give it the same settings")
