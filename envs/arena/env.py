"""The arena as a JAX environment."""

from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.animalai.actions import HALF_TURN_STEPS, NUM_ACTIONS, TURN_RIGHT
from jaxcade.envs.arena import rays
from jaxcade.envs.arena.camera import photograph
from jaxcade.envs.arena.layout import Layout, stacked
from jaxcade.envs.arena.overhead import from_above
from jaxcade.envs.arena.physics import TOP_SPEED
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.arena.spawn import chances
from jaxcade.envs.arena.world import World, begin, is_lit, played
from jaxcade.envs.functional.base import Info, JaxEnv, Key, raw, static
from jaxcade.envs.spec import ArenaProtocol, Observation

_PICTURE_SIDE = 240


class Arena(JaxEnv):
    """Each episode is one of its arenas, drawn at random."""

    layouts: Layout
    protocol: ArenaProtocol = static(default=ArenaProtocol())

    @classmethod
    def of(cls, plans: Sequence[ArenaPlan], protocol: ArenaProtocol | None = None, *, parts: int = 0) -> Self:
        """Arenas with as many plans and as much room share compiled code. `parts` asks for more room."""
        protocol = protocol or ArenaProtocol()
        return cls(stacked(plans, protocol.time_rule, parts), protocol)

    @property
    def restarts_are_costly(self) -> bool:
        return True

    def init(self, key: Key) -> tuple[World, Info]:
        return self.start((chances(raw(key), 0, 1)[0] * len(self.layouts.count)).astype(jnp.int32), key)

    def start(self, index: jax.Array, key: Key) -> tuple[World, Info]:
        """An episode of one chosen arena."""
        world = begin(jax.tree.map(lambda rows: jnp.asarray(rows)[index], self.layouts), key)
        return world, self._info(world, 0)

    def step(self, state: World, action: jax.Array) -> tuple[World, Info]:
        steps: jax.Array | int = self.protocol.action_repeat
        if self.protocol.half_turn:
            action, steps = jnp.where(action == 0, TURN_RIGHT, action), jnp.where(action == 0, HALF_TURN_STEPS, steps)
        world, reward = played(state, action, steps, self.protocol.time_rule)
        return world, self._info(world, reward)

    def _info(self, world: World, reward: jax.Array | float) -> Info:
        numbers = {"is_success": world.has_passed}
        return Info.of(self.observe(world), reward, world.terminated, world.truncated, numbers=numbers)

    def observe(self, world: World) -> Observation:
        seen, protocol = {"velocity": world.own_velocity}, self.protocol
        if protocol.resolution:
            seen["camera"] = self._view(world, protocol.resolution)
        if protocol.rays:
            headings = world.heading + rays.angles(protocol.rays, protocol.ray_degrees)
            seen["rays"] = rays.cast(world.scenery.parts, world.agent.position, headings).ravel()
        return seen

    def render(self, state: World) -> jax.Array:
        """What the agent sees, beside the arena from above."""
        above = from_above(state.scenery.parts, state.agent.position, state.heading, _PICTURE_SIDE)
        return jnp.concatenate([self._view(state, _PICTURE_SIDE), above], 1)

    def _view(self, world: World, side: int) -> jax.Array:
        lights = is_lit(world, self.protocol.time_rule)
        return photograph(world.scenery.parts, world.agent.position, world.heading, lights, side)

    @property
    def observation_space(self) -> spaces.Dict:
        side, count = self.protocol.resolution, self.protocol.rays
        parts: dict[str, spaces.Space] = {"velocity": spaces.Box(-2 * TOP_SPEED, 2 * TOP_SPEED, (3,))}
        if side:
            parts["camera"] = spaces.Box(0, 255, (side, side, 3), np.uint8)
        if count:
            parts["rays"] = spaces.Box(0, 1, ((2 * count + 1) * rays.WIDTH,))
        return spaces.Dict(dict(sorted(parts.items())))

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(NUM_ACTIONS)
