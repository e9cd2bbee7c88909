"""The arena as a JAX environment."""

import functools
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.animalai.actions import HALF_TURN_STEPS, NUM_ACTIONS, TURN_RIGHT
from jaxcade.envs.arena import rays
from jaxcade.envs.arena.camera import photograph
from jaxcade.envs.arena.chances import chances
from jaxcade.envs.arena.kinds import KINDS
from jaxcade.envs.arena.layout import Layout, stacked
from jaxcade.envs.arena.overhead import from_above
from jaxcade.envs.arena.physics import PHYSICS, TOP_SPEED
from jaxcade.envs.arena.plan import ArenaPlan, openings
from jaxcade.envs.arena.world import World, begin, light, merged, played
from jaxcade.envs.functional.base import Info, JaxEnv, Key, Nested, Wrapper, raw, static
from jaxcade.envs.functional.masked_map import sparingly
from jaxcade.envs.spec import ArenaProtocol, Observation

_PICTURE_SIDE = 240


class Arena(JaxEnv):
    """This environment plays one of its arenas, drawn at random, in each episode."""

    layouts: Layout
    protocol: ArenaProtocol = static(default=ArenaProtocol())
    merged_arenas: int = static(default=0)
    """This many rows at the end of `layouts` only carry on an episode, and never start one."""
    is_traced: bool = static(default=False)
    """This flag says whether each step's `trace` is the world, with what the agent touched."""
    id: str = static(default="")
    """The id is what `make` would build this arena from."""

    @classmethod
    def of(cls, plans: Sequence[ArenaPlan], protocol: ArenaProtocol | None = None, *, parts: int = 0) -> Self:
        """Builds an environment from plans.

        `parts` asks for room for more parts. Environments with as many plans and as much room share compiled code.
        """
        protocol, plans = protocol or ArenaProtocol(), openings(plans)
        layouts = stacked(plans, protocol, parts)
        return cls(layouts, protocol, len(layouts.count) - len(plans))

    @property
    def episodes(self) -> int:
        """Returns the number of arenas that an episode may start in."""
        return len(self.layouts.count) - self.merged_arenas

    @property
    def restarts_are_costly(self) -> bool:
        return True

    def init(self, key: Key) -> tuple[World, Info]:
        return self.start((chances(raw(key), 0, 1)[0] * self.episodes).astype(jnp.int32), key)

    def start(self, index: jax.Array, key: Key) -> tuple[World, Info]:
        """Starts an episode in the arena with this index."""
        world = begin(jax.tree.map(lambda rows: jnp.asarray(rows)[index], self.layouts), key, self.protocol)
        world = self._untouched(world)
        return world, self._info(world, 0)

    def step(self, state: World, action: jax.Array) -> tuple[World, Info]:
        steps: jax.Array | int = self.protocol.action_repeat
        if self.protocol.half_turn:
            action, steps = jnp.where(action == 0, TURN_RIGHT, action), jnp.where(action == 0, HALF_TURN_STEPS, steps)
        world, reward = played(self._untouched(state), action, steps, self.protocol)
        if self.merged_arenas and world.show:
            is_passed = world.terminated & (world.health > 0) & ((world.pass_mark == 0) | world.has_passed)
            merge = functools.partial(merged, protocol=self.protocol)
            world = sparingly(is_passed & (world.show.script.following >= 0), merge, world, self.layouts)
        return world, self._info(world, reward)

    def _info(self, world: World, reward: jax.Array | float) -> Info:
        numbers = {"is_success": world.has_passed}
        info = Info.of(self.observe(world), reward, world.terminated, world.truncated, numbers=numbers)
        return info.replace(trace=world) if self.is_traced else info

    def _untouched(self, world: World) -> World:
        return world._replace(touched=jnp.zeros(len(KINDS), bool)) if self.is_traced else world

    def observe(self, world: World) -> Observation:
        seen, protocol = {"velocity": world.own_velocity}, self.protocol
        if protocol.resolution:
            seen["camera"] = self._view(world, protocol.resolution)
        if protocol.rays:
            headings = world.heading + rays.angles(protocol.rays, protocol.ray_degrees)
            seen["rays"] = rays.cast(world.scenery.parts, world.agent.position, headings).ravel()
        return seen

    def render(self, state: World) -> jax.Array:
        """Returns a picture of what the agent sees, beside the arena from above."""
        above = from_above(state.scenery.parts, state.agent.position, state.heading, _PICTURE_SIDE)
        return jnp.concatenate([self._view(state, _PICTURE_SIDE), above], 1)

    def _view(self, world: World, side: int) -> jax.Array:
        lights, view = light(world, self.protocol), PHYSICS[self.protocol.physics].view_degrees
        return photograph(world.scenery.parts, world.agent.position, world.heading, lights, side, view)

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


class InOrder(Wrapper):
    """This wrapper plays the arenas one after another, and then begins again."""

    env: Arena

    def init(self, key: Key) -> tuple[Nested, Info]:
        return self._start(jnp.int32(0), key)

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        was_played = state.inner.age > 0
        return self._start((state.own + was_played) % self.env.episodes, key)

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        world, info = self.env.step(state.inner, action)
        return state.replace(inner=world), info

    def render(self, state: Nested) -> jax.Array:
        return self.env.render(state.inner)

    def _start(self, index: jax.Array, key: Key) -> tuple[Nested, Info]:
        world, info = self.env.start(index, key)
        return Nested(world, index), info
