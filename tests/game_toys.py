"""Small games of several agents, whose every reward is known."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.multi import MultiAgentEnv, Seats, Turn


class Relay(MultiAgentEnv):
    """Both seats see a card, and then nothing. Each gets a point if both name the card in the third step."""

    seats = Seats(2, is_cooperative=True)
    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def init(self, key):
        card = jax.random.randint(key, (), 0, 2)
        return (card, 0), Turn.of(jnp.tile(jax.nn.one_hot(card, 2), (2, 1)))

    def step(self, state, actions):
        card, steps = state[0], state[1] + 1
        return (card, steps), Turn.of(jnp.zeros((2, 2)), (actions == card).all() & (steps == 3), terminated=steps == 3)


class Race:
    """PettingZoo's parallel form. The hare has fewer actions and sees less, and leaves after one step."""

    possible_agents = ("hare", "tortoise")

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1 + (agent == "tortoise"),))

    def action_space(self, agent):
        return spaces.Discrete(2 + (agent == "tortoise"))

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return self._seen(), {}

    def step(self, actions):
        assert actions.keys() == set(self.agents) and all(actions[a] in self.action_space(a) for a in actions)
        self.steps += 1
        seen, truncated = self._seen(), dict.fromkeys(actions, self.steps == 3)
        self.agents = ["tortoise"] * (self.steps < 3)
        return seen, dict(actions), {agent: agent == "hare" for agent in actions}, truncated, {}

    def _seen(self):
        return {agent: np.full(self.observation_space(agent).shape, 1 + self.steps, "f") for agent in self.agents}

    def close(self):
        pass


def parallel_env():
    return Race()
