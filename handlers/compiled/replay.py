"""Replay on the device: a ring for each environment, which keeps each frame once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.algorithms.q_learning import Batch
from jaxcade.networks.algorithms.returns import n_step_return


class DeviceReplay(NamedTuple):
    """Its columns are (N, length). As in `DataSet`, an entry with no outcome is only bootstrapped from.

    A step writes its successor as such an entry. The next step overwrites that, unless the episode was truncated.
    """

    frames: Observation
    actions: Any
    rewards: Any
    terminal: Any
    has_outcome: Any
    age: Any
    """The entries before it in its episode."""
    heads: Any
    """(N,), the slots to write next."""
    filled: Any

    @classmethod
    def blank(cls, frame: Observation, num_envs: int, capacity: int) -> "DeviceReplay":
        shape = num_envs, capacity // num_envs
        frames = jax.tree.map(lambda part: np.zeros((*shape, *part.shape), part.dtype), frame)
        columns = (np.zeros(shape, dtype) for dtype in (np.int32, np.float32, bool, bool, np.int32))
        return cls(frames, *columns, *np.zeros((2, num_envs), np.int32))

    def add(self, step: Rollout) -> "DeviceReplay":
        """Takes one step, without the axis of time. A lost life ends the return but not the stack."""
        length = self.actions.shape[1]
        slots = (self.heads[:, None] + jnp.arange(2)) % length

        def write(column: Any, now: Any, then: Any = 0) -> jax.Array:
            pair = jnp.stack(jnp.broadcast_arrays(now, then), 1).astype(column.dtype)
            return jax.vmap(lambda ring, slots, pair: ring.at[slots].set(pair))(column, slots, pair)

        age = jnp.where(step.first, 0, jnp.take_along_axis(self.age, slots[:, :1], 1)[:, 0])
        return DeviceReplay(
            jax.tree.map(write, self.frames, step.observation, step.successor),
            write(self.actions, step.action),
            write(self.rewards, step.reward),
            write(self.terminal, step.terminated | step.life_lost),
            write(self.has_outcome, jnp.ones_like(step.first)),
            write(self.age, age, age + 1),
            (self.heads + 1 + step.truncated) % length,
            jnp.minimum(self.filled + 1 + step.truncated, length),
        )

    def sample(self, key: Any, size: int, depth: int, n_step: int, discount: Any) -> tuple[Batch, jax.Array]:
        """A uniform batch with stacks of `depth` frames, and for each row whether it is a step that counts."""
        num_envs, length = self.actions.shape
        draws = jax.random.bits(key, (2, size))
        lanes = (draws[0, :, None] % num_envs).astype(jnp.int32)
        reach = jnp.minimum(self.filled[lanes], length - depth)  # an older entry has lost a part of its stack
        starts = self.heads[lanes] - 1 - (draws[1, :, None] % reach.astype(jnp.uint32)).astype(jnp.int32)
        window = lanes, (starts + jnp.arange(n_step)) % length
        terminal = self.terminal[window]
        used = (jnp.cumsum(~self.has_outcome[window], 1) == 0) & (terminal.cumsum(1) == terminal)
        returns, discounts = n_step_return(self.rewards[window], used, (terminal & used).any(1), discount)

        def stacks(newest: jax.Array) -> Observation:
            back = jnp.arange(depth)[::-1]
            is_there = back <= self.age[lanes, newest % length]
            gathered = jax.tree.map(lambda ring: ring[lanes, (newest - back) % length], self.frames)
            return jax.tree.map(lambda x: x * is_there.reshape(size, depth, *[1] * (x.ndim - 2)), gathered)

        ends = starts + used.sum(1, keepdims=True)
        return Batch(stacks(starts), self.actions[window][:, 0], returns, discounts, stacks(ends)), used[:, 0]
