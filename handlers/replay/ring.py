"""Replay on the device, as pure functions: a ring for each environment, which keeps each frame once."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcade.envs.spec import Observation
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.losses.equations import bootstrap, chosen
from jaxcade.networks.losses.returns import Batch, n_step_return
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Numeric, Tree

ERROR_FLOOR = 1e-6
"""This floor is added to each error, which keeps an entry with no error among those that are drawn."""
_BLOCK = 256


class Ring(struct.PyTreeNode):
    """A ring stores a replay in columns of (N, length).

    As in `DataSet`, an entry with no outcome is only bootstrapped from. A step writes its successor as such an entry.
    The next step overwrites that, unless the episode was cut.
    """

    frames: Observation
    actions: Array
    rewards: Array
    terminal: Array
    has_outcome: Array
    age: Array
    """An entry's age is the number of entries before it in its episode."""
    heads: Array
    """The heads are the slots to write next, with the shape (N,)."""
    filled: Array

    @classmethod
    def blank(cls, frame: Observation, num_envs: int, length: int) -> "Ring":
        frames = jax.tree.map(lambda part: np.zeros((num_envs, length, *part.shape), part.dtype), frame)
        columns = (np.zeros((num_envs, length), dtype) for dtype in (np.int32, np.float32, bool, bool, np.int32))
        return cls(frames, *columns, *np.zeros((2, num_envs), np.int32))

    def window(self, lanes: Array, slots: Array, now: ScheduledSettings) -> tuple[Array, Array, Array]:
        """Computes the return from each entry, the weight of the value at its window's end, and the slot there."""
        ahead = jnp.arange(now.settings.longest_window)
        entries = lanes[:, None], (slots[:, None] + ahead) % self.age.shape[1]
        terminal = self.terminal[entries]
        is_unbroken = (jnp.cumsum(~self.has_outcome[entries], 1) == 0) & (terminal.cumsum(1) == terminal)
        used = is_unbroken & (ahead < now.n_step)
        returns, discounts = n_step_return(self.rewards[entries], used, (terminal & used).any(1), now.discount)
        return returns, discounts, (slots + used.sum(1)) % self.age.shape[1]

    def stacks(self, lanes: Array, slots: Array, depth: int) -> Observation:
        back = jnp.arange(depth)[::-1]
        is_there = back <= self.age[lanes, slots][:, None]
        entries = lanes[:, None], (slots[:, None] - back) % self.age.shape[1]
        return jax.tree.map(lambda x: x[entries] * is_there.reshape(-1, depth, *[1] * (x.ndim - 2)), self.frames)


class Replay:
    """This replay samples uniformly.

    A replay of your own overrides `draw`, or writes `init`, `add`, `sample` and `prioritize`.
    """

    def init(self, frame: Observation, num_envs: int, settings: ScheduledSettings) -> Ring:
        return Ring.blank(frame, num_envs, settings.replay_capacity // num_envs)

    def add(self, ring: Tree, rollout: Rollout, settings: ScheduledSettings) -> Tree:
        for step in rollout.steps():
            ring = self._add(ring, jax.tree.map(lambda part: part[0], step), settings)
        return ring

    def _add(self, ring: Tree, step: Rollout, settings: ScheduledSettings) -> Tree:
        """Stores one step, which has no axis of time. A lost life ends the return but not the stack."""
        age = _read(ring.age, ring.heads)
        was_cut = step.first & (age > 0)  # its last frame stays
        age, start = age * ~step.first, ring.heads + was_cut

        def write(column: Array, now: Array, then: Numeric = 0) -> jax.Array:
            return _write(column, start, jnp.stack(jnp.broadcast_arrays(now, then), 1), step.valid)

        return ring.replace(
            frames=jax.tree.map(write, ring.frames, step.observation, step.successor),
            actions=write(ring.actions, step.action),
            rewards=write(ring.rewards, step.reward),
            terminal=write(ring.terminal, step.terminated | step.life_lost),
            has_outcome=write(ring.has_outcome, step.valid),
            age=write(ring.age, age, (age + 1) * ~step.terminated),
            heads=jnp.where(step.valid, (start + 1) % ring.age.shape[1], ring.heads),
            filled=jnp.minimum(ring.filled + (1 + was_cut) * step.valid, ring.age.shape[1]),
        )

    def draw(self, ring: Tree, key: Key, settings: ScheduledSettings) -> tuple[Array, Array, Numeric]:
        """Draws, for each row of a batch, an environment, how far its step is behind the newest, and its weight."""
        lane, back = jax.random.bits(key, (2, settings.batch_size))
        lanes = (lane % len(ring.heads)).astype(jnp.int32)
        return lanes, (back % self.reach(ring, settings)[lanes].astype(jnp.uint32)).astype(jnp.int32), 1.0

    def reach(self, ring: Ring, settings: ScheduledSettings) -> jax.Array:
        """Returns how many of each environment's newest entries still have their whole stacks."""
        return jnp.minimum(ring.filled, ring.age.shape[1] - settings.frame_stack)

    def sample(self, ring: Tree, key: Key, settings: ScheduledSettings) -> tuple[Tree, Numeric, Tree]:
        """Returns a batch, each row's weight, and whatever `prioritize` needs to find the rows again."""
        lanes, back, weights = self.draw(ring, key, settings)
        slots = (ring.heads[lanes] - 1 - back) % ring.age.shape[1]
        returns, discounts, ends = ring.window(lanes, slots, settings)
        states, next_states = (ring.stacks(lanes, each, settings.frame_stack) for each in (slots, ends))
        counts = ring.has_outcome[lanes, slots] & (back >= 0) & (back < self.reach(ring, settings)[lanes])
        batch = Batch(states, ring.actions[lanes, slots], returns, discounts, next_states)
        return batch, weights * counts, (lanes, slots)

    def prioritize(self, ring: Tree, rows: Tree, errors: Array, settings: ScheduledSettings) -> Tree:
        return ring


class PrioritizedRing(Ring):
    priorities: Array
    """An entry's priority is 0 if it cannot be sampled."""
    values: Array
    """These are the values that acting gave each entry's action and its best one, or NaN where they are unknown."""
    highest: Numeric


class PrioritizedReplay(Replay):
    """This replay samples by priority, by the rules of `PrioritizedDataSet`."""

    def init(self, frame: Observation, num_envs: int, settings: ScheduledSettings) -> PrioritizedRing:
        ring = super().init(frame, num_envs, settings)
        values = np.full((*ring.age.shape, 2), np.nan, np.float32)
        return PrioritizedRing(
            **vars(ring), priorities=np.zeros_like(ring.rewards), values=values, highest=np.float32(1)
        )

    def _add(self, ring: PrioritizedRing, step: Rollout, settings: ScheduledSettings) -> PrioritizedRing:
        ring, lanes = super()._add(ring, step, settings), jnp.arange(len(step.valid))
        newest = ring.heads - 1
        # After the new entry come its successor, and the oldest entries, whose stacks are no longer whole.
        fresh = jnp.zeros((len(lanes), 1 + settings.frame_stack)).at[:, 0].set(ring.highest)
        ring = ring.replace(priorities=_write(ring.priorities, newest, fresh, step.valid))
        if step.extras is None or not settings.estimates_priorities:
            return ring
        known = jnp.stack([chosen(step.extras, step.action), step.extras.max(1)], 1)
        ring = ring.replace(values=_write(ring.values, newest, jnp.stack([known, known * jnp.nan], 1), step.valid))
        slots = (newest - settings.n_step) % ring.age.shape[1]
        returns, discounts, ends = ring.window(lanes, slots, settings)
        returns /= settings.hyperparameters.get("reward_unit", 1)
        errors = bootstrap(returns, discounts, ring.values[lanes, ends, 1]) - ring.values[lanes, slots, 0]
        return self.prioritize(ring, (lanes, slots), errors, settings)

    def draw(self, ring: PrioritizedRing, key: Key, settings: ScheduledSettings) -> tuple[Array, Array, Numeric]:
        """Draws each row from its own equal share of the total priority: first a block, and then an entry in it."""
        flat, size = ring.priorities.ravel(), settings.batch_size
        blocks = jnp.pad(flat, (0, -len(flat) % _BLOCK)).reshape(-1, _BLOCK)
        block, share = locate(blocks.sum(1)[None], (jnp.arange(size) + jax.random.uniform(key, (size,))) / size)
        entries = block * _BLOCK + locate(blocks[block], share)[0]
        lanes, slots = jnp.divmod(entries, ring.age.shape[1])
        weights = importance_weights(flat[entries], settings.priority_beta)
        return lanes, (ring.heads[lanes] - 1 - slots) % ring.age.shape[1], weights

    def prioritize(
        self, ring: PrioritizedRing, rows: Tree, errors: Array, settings: ScheduledSettings
    ) -> PrioritizedRing:
        old, new = ring.priorities[rows], priority_of(errors, settings.priority_alpha)
        new = jnp.where((old > 0) & jnp.isfinite(new), new, old)
        return ring.replace(
            priorities=jnp.asarray(ring.priorities).at[rows].set(new), highest=jnp.maximum(ring.highest, new.max())
        )


def locate(rows: Array, shares: Array) -> tuple[jax.Array, jax.Array]:
    """Returns the item of each row that a share of the row's sum falls in, and how far into that item it falls.

    The item is never an empty one.
    """
    ends = rows.cumsum(1)
    masses = shares.clip(0, 1 - 1e-5)[:, None] * ends[:, -1:]
    index = ((ends > masses) & (rows > 0)).argmax(1)
    size, end = (_read(jnp.broadcast_to(each, (len(shares), each.shape[1])), index) for each in (rows, ends))
    return index, 1 - (end - masses[:, 0]) / size


def _read(column: Array, slots: Array) -> jax.Array:
    return jnp.take_along_axis(column, slots[:, None], 1)[:, 0]


def _write(column: Array, start: Array, run: jax.Array, valid: Array) -> jax.Array:
    """Writes a run of entries into each environment's ring, except where the step is filler."""
    length = column.shape[1]
    slots = jnp.where(valid[:, None], (start[:, None] + jnp.arange(run.shape[1])) % length, length)
    return jax.vmap(lambda ring, at, new: ring.at[at].set(new, mode="drop"))(column, slots, run.astype(column.dtype))


def priority_of(errors: Array, alpha: Array) -> jax.Array:
    return (jnp.abs(errors) + ERROR_FLOOR) ** alpha


def importance_weights(priorities: Array, beta: Numeric) -> Array:
    """Returns the importance weights of a batch, scaled so that the largest is 1."""
    return (priorities / priorities.min()) ** -beta
