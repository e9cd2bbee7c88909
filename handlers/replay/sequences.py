"""Replay of sequences, for a network with a torso (Kapturowski and others, 2019)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.replay.ring import Replay, Ring, importance_weights, locate, priority_of
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.layers.memory import Memory
from jaxcade.networks.losses.sequences import Sequences
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Numeric, Tree

_SHARE_OF_LARGEST_ERROR = 0.9


class SequenceRing(Ring):
    """This ring adds columns with an entry for each start of a sequence, which is every `stride`-th slot."""

    cells: Tree
    """A cell is what the torso remembered as it came to a sequence's first step."""
    priorities: Array
    highest: Numeric


def stride(settings: ScheduledSettings) -> int:
    """Returns the number of steps between the starts of sequences.

    Sequences overlap by half, so that a step is learned from both early and late in one.
    """
    return max(1, settings.sequence_steps // 2)


def span(settings: ScheduledSettings) -> int:
    return settings.burn_in_steps + settings.sequence_steps + settings.longest_window


@dataclass(frozen=True)
class SequenceReplay(Replay):
    """This replay draws sequences of steps, by priority if the settings have a `priority_alpha`.

    A rollout's extras must have each step's `cell`. A sequence runs on over the ends of episodes, where the torso
    forgets and returns stop.
    """

    memory: Memory

    def init(self, frame: Observation, num_envs: int, settings: ScheduledSettings) -> SequenceRing:
        if settings.replay_capacity < (
            least := num_envs * (span(settings) + settings.frame_stack + 2 * stride(settings))
        ):
            raise ValueError(
                f"replay_capacity must be at least {least:,} to hold a sequence of each of {num_envs} games"
            )
        shape = num_envs, settings.replay_capacity // num_envs // stride(settings)
        cells = jax.tree.map(lambda part: np.zeros((*shape, *part.shape[1:]), part.dtype), self.memory.blank(1))
        ring = Ring.blank(frame, num_envs, shape[1] * stride(settings))
        return SequenceRing(**vars(ring), cells=cells, priorities=np.ones(shape, np.float32), highest=np.float32(1))

    def _add(self, ring: SequenceRing, step: Rollout, settings: ScheduledSettings) -> SequenceRing:
        """Stores one step, with its cell and the highest priority if a sequence may start there.

        A start on a cut episode's last frame keeps a stale cell. That frame is not learned from, and ends it.
        """
        before, ring = ring.heads, super()._add(ring, step, settings)
        newest, starts = (ring.heads - 1) % ring.age.shape[1], ring.priorities.shape[1]

        def write(column: Array, slots: Array, new: Array) -> jax.Array:
            places = jnp.where(step.valid & (slots % stride(settings) == 0), slots // stride(settings), starts)
            return jax.vmap(lambda row, at, new: row.at[at].set(new, mode="drop"))(column, places, new)

        highest = jnp.full(len(newest), ring.highest)
        return ring.replace(
            cells=jax.tree.map(lambda column, new: write(column, newest, new), ring.cells, step.extras["cell"]),
            priorities=write(write(ring.priorities, before, highest), newest, highest),
        )

    def sample(self, ring: SequenceRing, key: Key, settings: ScheduledSettings) -> tuple[Sequences, Array, Tree]:
        length, steps = ring.age.shape[1], settings.sequence_steps
        lanes, starts, weights = self._draw_starts(ring, key, settings)
        slots = (starts * stride(settings) + np.arange(span(settings))[:, None]) % length
        rows = jnp.tile(lanes, steps), slots[settings.burn_in_steps :][:steps].ravel()
        returns, discounts, ends = ring.window(*rows, settings)
        stacks = jax.vmap(ring.stacks, (None, 0, None))(lanes, slots, settings.frame_stack)
        batch = Sequences(
            stacks,
            ring.age[lanes, slots] == 0,
            jax.tree.map(lambda column: column[lanes, starts], ring.cells),
            ring.actions[rows],
            returns,
            discounts,
            np.arange(len(ends)) + (ends - rows[1]) % length * len(lanes),
            settings.burn_in_steps,
        )
        counts = ring.has_outcome[rows].reshape(steps, -1) & (weights > 0)
        return batch, (weights * counts).ravel(), (lanes, starts, counts)

    def _draw_starts(self, ring: SequenceRing, key: Key, settings: ScheduledSettings) -> tuple[Array, Array, Array]:
        """Draws starts among those with a whole sequence before the write head.

        Until there is one, all weights are 0.
        """
        back = (ring.heads[:, None] - 1 - np.arange(0, ring.age.shape[1], stride(settings))) % ring.age.shape[1]
        is_whole = (back >= span(settings) - 1) & (back < self.reach(ring, settings)[:, None])
        chances, count = (ring.priorities * is_whole).ravel(), -(-settings.batch_size // settings.sequence_steps)
        drawn = locate(chances[None], (np.arange(count) + jax.random.uniform(key, (count,))) / count)[0]
        weights = importance_weights(chances[drawn], getattr(settings, "priority_beta", 0))
        return *jnp.divmod(drawn, is_whole.shape[1]), jnp.where(is_whole.any(), weights, 0)

    def prioritize(self, ring: SequenceRing, rows: Tree, errors: Array, settings: ScheduledSettings) -> SequenceRing:
        if not hasattr(settings, "priority_alpha"):
            return ring
        lanes, starts, counts = rows
        errors = jnp.abs(errors).reshape(counts.shape) * counts
        mean = errors.sum(0) / counts.sum(0).clip(1)
        new = priority_of(mean + _SHARE_OF_LARGEST_ERROR * (errors.max(0) - mean), settings.priority_alpha)
        new = jnp.where(counts.any(0) & jnp.isfinite(new), new, ring.priorities[lanes, starts])
        priorities = jnp.asarray(ring.priorities).at[lanes, starts].set(new)
        return ring.replace(priorities=priorities, highest=jnp.maximum(ring.highest, new.max()))
