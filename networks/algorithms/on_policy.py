"""Learning from the latest rollout alone, as pure functions: act, then a few passes over what was played."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.algorithms.descent import Descent, TrainState, count_on
from jaxcade.networks.algorithms.returns import returns_of
from jaxcade.networks.algorithms.segment import merge_time
from jaxcade.networks.calibration import WarmUp
from jaxcade.networks.policy import push, step_with_cell
from jaxcade.networks.settings import FINAL_RATE_SHARE, OnPolicySettings

Tree = Any
Figures = dict[str, jax.Array]


class Course(NamedTuple):
    """All that changes as it learns, beside the `TrainState`."""

    warm_up: WarmUp
    steps: Any
    key: Any
    figures: Figures
    """Means over the last rollout's updates."""


class Played(NamedTuple):
    """T steps of N environments. The fields up to `valid` are as in a `Segment`."""

    observation: Tree
    first: Any
    action: Any
    reward: Any
    terminal: Any
    stop: Any
    successor: Tree
    valid: Any
    notes: dict[str, Tree]
    """From `act`."""


class Rows(NamedTuple):
    """What a loss is given about each step of a batch."""

    action: Any
    noted_value: Any
    noted_output: Any
    returns: Any
    weight: Any
    """They sum to 1, and filler has none."""


@dataclass(frozen=True)
class OnPolicy(Descent):
    """Its network gives an output for each action, the state's value, and the LSTM's states."""

    settings: OnPolicySettings
    figure_names: ClassVar[tuple[str, ...]]

    def choose(self, keys: jax.Array, outputs: jax.Array, steps: Any) -> tuple[jax.Array, jax.Array]:
        """An action for each environment, and the next keys."""
        raise NotImplementedError

    def loss(self, outputs: jax.Array, values: jax.Array, rows: Rows) -> tuple[jax.Array, Figures]:
        raise NotImplementedError

    @functools.partial(jax.jit, static_argnames="self")
    def act(self, variables: Tree, steps: Any, memory: Tree, observation: Tree, first: Any) -> tuple[Any, Tree, Tree]:
        """The actions, the new memory (stacks, the LSTM's state and keys), and notes for `learn`."""
        outputs, values, (stacks, after) = step_with_cell(self.network, variables, memory, observation, first)
        actions, keys = self.choose(memory[2], outputs, steps)
        notes = {"stacks": stacks, "before": memory[1], "after": after, "output": outputs, "value": values}
        return actions, (stacks, after, keys), notes

    @functools.partial(jax.jit, static_argnames="self")
    def learn(self, state: TrainState, course: Course, played: Played, discount: Any) -> tuple[TrainState, Course]:
        """In the warm-up it only fits the input scaling."""
        warm_up, constants = course.warm_up.watch(state.constants, played.observation, self.settings.warmup_steps)
        passes = functools.partial(self._passes, played=played, discount=discount)
        state, new = jax.lax.cond(course.warm_up.is_on, lambda *same: same, passes, state, course)
        steps = count_on(course.steps, played.valid.sum())
        return state._replace(constants=constants), new._replace(warm_up=warm_up, steps=steps)

    def _passes(self, state: TrainState, course: Course, played: Played, discount: Any) -> tuple[TrainState, Course]:
        returns = returns_of(played, self._next_values(state, played), discount, self.settings.gae_lambda)
        notes = played.notes
        rows = Rows(played.action, notes["value"], notes["output"], returns, played.valid)
        rate_share = optax.linear_schedule(1.0, FINAL_RATE_SHARE, self.settings.annealing_steps)(course.steps)

        def update(state: TrainState, chosen: jax.Array) -> tuple[TrainState, Figures]:
            if self.settings.lstm:
                stacks, first, batch, cells = jax.tree.map(
                    lambda part: part[:, chosen], (notes["stacks"], played.first, rows, notes["before"])
                )
                inputs = merge_time(stacks), first, jax.tree.map(lambda each: each[0], cells)
            else:
                of_each_lane = jax.vmap(lambda part, times: part[times], (1, 0))
                stacks, batch = jax.tree.map(lambda part: of_each_lane(part, chosen), (notes["stacks"], rows))
                inputs = merge_time(stacks), None, None
            figures, gradients = self.gradients(state, inputs, merge_time(batch))
            return self.apply(state, gradients, rate_share), figures

        keys = jax.random.split(course.key, self.settings.epochs + 1)
        batches = jax.vmap(functools.partial(self._batches, played.action.shape))(keys[1:])
        state, figures = jax.lax.scan(update, state, merge_time(batches))
        return state, course._replace(key=keys[0], figures=jax.tree.map(jnp.mean, figures))

    def gradients(self, state: TrainState, inputs: tuple[Tree, ...], rows: Rows) -> tuple[Figures, Tree]:
        def loss(params: Tree) -> tuple[jax.Array, Figures]:
            outputs, values, _ = self.network.apply(state.variables_with(params), *inputs)
            return self.loss(outputs, values, rows._replace(weight=rows.weight / jnp.maximum(rows.weight.sum(), 1)))

        (total, figures), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        return figures | {"loss": total}, gradients

    def _next_values(self, state: TrainState, played: Played) -> jax.Array:
        """Acting has valued most next states already. Only where a return stops and bootstraps is a pass needed."""

        def of_step(step: tuple[Played, jax.Array]) -> jax.Array:
            now, noted = step
            is_new = now.stop & ~now.terminal

            def look() -> jax.Array:
                stacks, goes_on = push(now.notes["stacks"], now.successor, False), jnp.zeros_like(is_new)[None]
                return jnp.where(
                    is_new, self.network.apply(state.variables, stacks, goes_on, now.notes["after"])[1], noted
                )

            return jax.lax.cond(is_new.any(), look, lambda: noted)

        return jax.lax.map(of_step, (played, jnp.roll(played.notes["value"], -1, 0)))

    def _batches(self, shape: tuple[int, int], key: jax.Array) -> jax.Array:
        """One pass's batches: whole lanes for an LSTM, or else some steps of every lane, which stay on their device."""
        ticks, lanes = shape
        split = lanes if self.settings.lstm else ticks
        most = max(1, ticks * lanes // self.settings.batch_size)
        count = max(each for each in range(1, split + 1) if split % each == 0 and each <= most)
        order_key, offset_key = jax.random.split(key)
        order = jax.random.permutation(order_key, split).reshape(count, -1)
        if self.settings.lstm:
            return order
        return (order[:, None] + jax.random.randint(offset_key, (lanes, 1), 0, ticks)) % ticks
