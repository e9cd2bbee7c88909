"""`load` and `Agent`: trained weights that play in a user's own loop."""

import functools
import os
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcade import masks
from jaxcade.envs.interface import Interface, interface_for_play
from jaxcade.envs.observations.screens import screen_spec
from jaxcade.envs.spec import ArraySpec, EnvSpec, Observation
from jaxcade.experiments.export.policy import PurePolicy, State
from jaxcade.experiments.run.scorer import tester_of
from jaxcade.learners.fitting import protocol_of
from jaxcade.learners.policy_tester import choose
from jaxcade.networks.blueprint import VALUES, map_shapes, outputs_for
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.keys import key_of
from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.model import Model
from jaxcade.networks.policy import after_acting, push, running
from jaxcade.networks.types import Array, Part, Tree
from jaxcade.networks.units import in_points

EPSILON = 0.05


class Agent:
    """An agent maps an environment's own observations, one or a batch, to its own actions. It never learns.

    Args:
        cnn: A learner's `cnn`. The agent keeps its weights as they are now.
        env: An environment to take the spaces from, in place of those that the weights record. Its wrappers get the
            statistics that they had learned in training.
        epsilon: The chance of a random action, for action values with `deterministic=False`.
        seed: For `deterministic=False`.
    """

    def __init__(self, cnn: Model, *, env: Any = None, epsilon: float = EPSILON, seed: int | None = None) -> None:
        if not isinstance(cnn, Model):
            raise TypeError(f"Agent takes a learner's `cnn`, not a {type(cnn).__name__}; `load` takes files")
        if not 0 <= epsilon <= 1:
            raise ValueError(f"epsilon is a probability from 0 to 1, not {epsilon}")
        self.spec = _spec_of(cnn)
        """The spec describes the environment that the weights were trained on."""
        self.is_policy = outputs_for(cnn.settings) != VALUES
        self.epsilon = epsilon
        self._cnn, self._variables = cnn.copy(), cnn.get_variables()
        self._reader, self._actions = interface_for_play(self.spec, cnn.frame_stack, env)
        self._rng, self._cnn.key = np.random.RandomState(np.random.MT19937(seed)), key_of(seed)
        self._compiled_step = jax.jit(self._step, static_argnames="wanted")
        self._calls_without_state: Counter[str] = Counter()

    @property
    def cnn(self) -> Model:
        """Returns the weights, by which `evaluate` has an environment read its observations as it did in training."""
        return self._cnn

    @functools.cached_property
    def policy(self) -> PurePolicy:
        """Returns the agent as a pure JAX function of a batch of observations, which `jax.jit` accepts."""
        return PurePolicy(self._cnn, self.spec, Interface(self._reader, self._actions))

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Returns blank memory. With `act`, this makes the agent a player for `evaluate` and `play_matches`."""
        self._tester = tester_of(self._cnn, spec.frame_skip, 0.0, int(self._rng.randint(2**31)), None)
        return self._tester.prepare(spec, num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        """Returns actions and the new memory for the frames that `envs.make` gives.

        `predict` takes an environment's own observations instead.
        """
        return self._tester.act(memory, observation, first)

    def predict(
        self,
        observation: Observation,
        state: State | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool | None = None,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Any, State | None]:
        """Returns the action, or a batch of them, and the state for the next call.

        Args:
            state: What the last call returned. None starts an episode in every environment.
            episode_start: A flag for each environment, or one for all, that clears its part of `state`.
            deterministic: Take the best or the likeliest action. Otherwise a policy is sampled, and action values
                are followed but for a chance of `epsilon`. The default is true, but for a game of rivals, where a
                strategy is meant to be mixed.
            action_masks: The legal actions, for weights that were trained with masks and do not observe them.
        """
        if deterministic is None:
            deterministic = not self.spec.seats or self.spec.seats.is_cooperative
        outputs, state, is_batch = self._ask("outputs", observation, state, episode_start, action_masks, deterministic)
        chosen = choose(
            self._cnn, outputs, deterministic, 0 if deterministic or self.is_policy else self.epsilon, self._rng
        )
        state = state and State(*after_acting(self._cnn.module, state, chosen))
        return self._actions[chosen if is_batch else chosen[0]], state

    def values(
        self, observation: Observation, state: State | None = None, episode_start: ArrayLike | None = None
    ) -> np.ndarray:
        """Returns each action's value, legal or not, or for a policy the state's value.

        Give it the same `state` as `predict`.
        """
        if not self._cnn.has_values:
            raise ValueError("these weights hold a policy alone, and no values")
        values, _, is_batch = self._ask("values", observation, state, episode_start)
        return values if is_batch else values[0]

    def features(
        self, observation: Observation, state: State | None = None, episode_start: ArrayLike | None = None
    ) -> np.ndarray:
        """Returns the trunk's output, from before any torso. Give it the `state` that `predict` is given."""
        features, _, is_batch = self._ask("features", observation, state, episode_start)
        return features if is_batch else features[0]

    def _legal(self, given: Any, observation: Observation, count: int, is_needed: bool) -> np.ndarray | None:
        if not self.spec.masks:
            if given is not None:
                raise ValueError("these weights were trained without action masks, so they take none")
            return None
        if given is None and isinstance(observation, Mapping):
            given = observation.get(masks.NAME, masks.mask_of(observation))
        if given is None and is_needed:
            raise ValueError(f"these weights know only legal actions; pass action_masks=, from {self.spec.masks}")
        if not is_needed:
            return np.ones((count, self._actions.mask_size), np.uint8)
        rows = masks.flat(given).reshape(1, -1) if count == 1 else np.array(list(map(masks.flat, given)))
        if len(rows) != count:
            raise ValueError(f"action_masks must have a row for each of {count} observations, not {len(rows)}")
        return self._actions.legal(rows).astype(np.uint8)

    def _ask(
        self,
        wanted: str,
        observation: Observation,
        state: State | None,
        episode_start: Any,
        action_masks: Any = None,
        greedy: bool = True,
    ) -> tuple[np.ndarray, State | None, bool]:
        """Returns the network's `wanted` answer, the next state, and whether the observation is a batch."""
        if not isinstance(state, State | None):
            raise TypeError(f"state must be None or what predict last returned, not a {type(state).__name__}")
        starts = np.asarray(False if episode_start is None else episode_start, bool)
        shown = len(starts) if starts.ndim else _count(state.stacks) if state else None
        reading = self._reader.read(observation, shown)
        count = _count(reading.batch)
        if starts.shape not in ((), (count,)):
            raise ValueError(f"episode_start must be one flag or {count}, one for each observation, not {starts.shape}")
        blank = State.blank(self._cnn, self.spec, count)
        if state is not None and _shapes(state) != _shapes(blank):
            raise ValueError(f"this state is not this agent's for a batch of {count}; pass state=None to start afresh")
        needs_frames = self._cnn.frame_stack > 1 and not reading.is_stack
        needs_state = needs_frames or blank.cell is not None
        if needs_frames if wanted == "features" else needs_state:
            self._watch_for_lost_state(wanted, state is None and not starts.all())
        first = np.broadcast_to(starts | (state is None), count)
        (stacks, cell), batch = state or blank, self._reader.on_host(reading)
        batch = masks.with_mask(batch, self._legal(action_masks, observation, count, wanted == "outputs"))
        inputs = self._variables, stacks, cell, batch, first, self._cnn.noise(greedy)
        with running(self._cnn.module):
            answer, stacks, cell = self._compiled_step(*inputs, wanted=wanted)
        return np.array(answer), State(stacks, cell) if needs_state else None, reading.is_batch

    def _step(
        self,
        variables: Tree,
        stacks: Observation,
        cell: Cell,
        batch: Observation,
        first: jax.Array,
        key: Any,
        wanted: str,
    ) -> tuple[Array, Observation, Cell]:
        frames = masks.with_mask(self._reader.on_device(masks.without_mask(batch)), masks.mask_of(batch))
        stacks = push(stacks, frames, first)
        if wanted == "features":
            return self._cnn.module.apply(variables, stacks, method="features"), stacks, cell
        answers, cell = _forward(self._cnn, variables, stacks, first, cell, key)
        if wanted == "values":
            return in_points(answers["value" if self.is_policy else "outputs"], variables), stacks, cell
        return answers[wanted], stacks, cell

    def _watch_for_lost_state(self, wanted: str, is_missing: bool) -> None:
        """Warns at the second call in a row without a state.

        One such call starts an episode, but two come from a loop that drops the state.
        """
        self._calls_without_state[wanted] = self._calls_without_state[wanted] + 1 if is_missing else 0
        if self._calls_without_state[wanted] == 2:
            warnings.warn(
                "this agent remembers earlier observations in `state`. Without it, each observation is taken for the "
                "first of an episode, so it plays badly and its values are wrong. Pass the state back: "
                "`action, state = agent.predict(observation, state)`. If these observations do start episodes, "
                "pass episode_start=True.",
                stacklevel=4,
            )


def load(
    source: str | os.PathLike,
    *,
    env: Any = None,
    network: Part = None,
    head: Part = None,
    torso: Part = None,
    model: str | None = None,
    flip_kernels: bool = False,
    epsilon: float = EPSILON,
    seed: int | None = None,
) -> Agent:
    """Loads the agent from a run folder, a weights file or `pretrained:NAME`.

    Args:
        network, head, torso: Your own classes, or `MODULE:CLASS`, if the weights need them. A file never imports code,
            but a `Run` brings its own.
        model: Where the base of a language model is now, if it has moved.
        flip_kernels: These legacy weights were trained without cuDNN.
        env, epsilon, seed: As for `Agent`.
    """
    own = getattr(source, "own_parts", {})
    network, head, torso = network or own.get("network"), head or own.get("head"), torso or own.get("torso")
    return Agent(open_weights(source, network, flip_kernels, head, torso, model), env=env, epsilon=epsilon, seed=seed)


def _forward(
    cnn: Model, variables: Tree, stacks: Observation, first: jax.Array, cell: Cell, key: Any
) -> tuple[dict[str, jax.Array], Cell]:
    """Returns the network's `outputs` for each action, the state's `value`, and the next cell."""
    noise = {} if key is None else {"noise": key}
    outputs, value, cell = cnn.module.apply(variables, stacks, first[None], cell, rngs=noise, method="unrolled")
    return {"outputs": outputs, "value": value}, cell


def _spec_of(cnn: Model) -> EnvSpec:
    """Returns the spec of the weights' environment.

    Weights that never met an environment, such as a legacy file's, tell only their shapes.
    """
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment)
    actions = tuple(range(cnn.outputNum))
    if (atari := protocol_of(cnn)) and screen_spec(atari.screen).shape == cnn.inpShape[2:]:
        # The legacy host gave weights for the early screen all the frames of a step.
        atari = replace(atari, screen="burst") if atari.screen == "early" else atari
        return EnvSpec("", screen_spec(atari.screen, atari.frame_skip), actions, atari)
    return EnvSpec("", map_shapes(lambda shape: ArraySpec(shape[2:], "float32"), cnn.inpShape), actions)


def _count(batch: Observation) -> int:
    return len(jax.tree.leaves(batch)[0])


def _shapes(state: State) -> list[tuple[int, ...]]:
    return [part.shape for part in jax.tree.leaves((state.stacks, state.cell))]
