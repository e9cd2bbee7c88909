"""The JAX arena in the player's place."""

import jax
import numpy as np

from jaxcade.envs.animalai.player import ArenaPlayer, Outcome
from jaxcade.envs.arena import Arena
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.functional.base import Info
from jaxcade.envs.spec import ArenaProtocol

# With the arena as an argument, all players share programs for arenas of a like size. The senses are a program
# of their own, which is then compiled once for both starts and steps.
_init = jax.jit(lambda arena, key: arena.init(key))
_step = jax.jit(lambda arena, state, action: arena.step(state, action))
_observe = jax.jit(lambda arena, state: arena.observe(state))


class JaxPlayer(ArenaPlayer):
    """This player runs the JAX arena, and takes its senses and its time rule from the protocol."""

    def __init__(self, protocol: ArenaProtocol, seed: int) -> None:
        self._protocol = protocol
        self._plan_yaml = ""
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self, plan: ArenaPlan) -> Outcome:
        text = plan.to_yaml()  # equal plans may still differ in keys such as randomSeed
        if text != self._plan_yaml:
            self._arena = jax.device_put(Arena.of([plan], self._protocol))
            self._blind = self._arena.replace(
                protocol=ArenaProtocol(0, time_rule=self._protocol.time_rule, physics=self._protocol.physics)
            )
            self._plan_yaml = text
        self.state, info = _init(self._blind, self._rng.integers(2**32, size=2, dtype=np.uint32))
        return self._outcome(info)

    def step(self, action: int) -> Outcome:
        self.state, info = _step(self._blind, self.state, np.int32(action))
        return self._outcome(info)

    def _outcome(self, info: Info) -> Outcome:
        observation = {name: np.array(part) for name, part in _observe(self._arena, self.state).items()}
        return Outcome(observation, float(info.reward), bool(info.terminated), bool(info.truncated))
