"""A score is the game's own, whatever lies around the game."""

import functools
import sys
from types import SimpleNamespace

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

from jaxcade import envs
from jaxcade.envs import spec
from jaxcade.envs.functional import FrameSkip, Info, JaxEnv, Truncation, Wrapper
from jaxcade.envs.multi import MultiAgentEnv, Seats, Turn
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers import evaluate, play_matches
from tests import jax_toys
from tests.game_toys import Race, Relay
from tests.toys import Counter, Scripted

pytestmark = pytest.mark.brief


@pytest.fixture
def a_cap_of_five(monkeypatch):
    monkeypatch.setattr(spec, "MAX_EPISODE_STEPS", 5)
    monkeypatch.setattr("jaxcade.envs.gym.environment.MAX_EPISODE_STEPS", 5)


class ByLength(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / self.env.length


@pytest.mark.parametrize(
    "around",
    [[wrappers.NormalizeReward], [ByLength, wrappers.RecordEpisodeStatistics], ["tests.envs.test_checks:EachLife"]],
)
def test_a_wrapper_that_we_put_on_leaves_the_score_alone(around):
    result = evaluate(envs.make(Counter, 2, wrappers=around), Scripted(), 4)
    assert (result.scores, result.lengths) == ([10] * 4, [4] * 4)


def test_the_learner_gets_the_wrapped_rewards_and_a_capped_game_its_own_score(a_cap_of_five):
    env, rewards = envs.make(lambda: Counter(length=8), wrappers=[ByLength]), []
    result = evaluate(env, Scripted(), 1, record=lambda step: rewards.append(step.reward.item()))
    assert (result.scores, result.capped, sum(rewards)) == ([15], [True], 15 / 8)


class Scaled(Wrapper):
    def step(self, state, action):
        state, info = self.env.step(state, action)
        return state, info.replace(reward=info.reward / self.env.length)


class Twice(Wrapper):
    def step(self, state, action):
        state, first = self.env.step(state, action)
        state, second = self.env.step(state, action)
        return state, second.replace(reward=first.reward + second.reward)


@pytest.mark.parametrize(("around", "paid"), [([Scaled], 2.5), ([Scaled, FrameSkip], 2.5), ([Twice], 10)])
def test_so_does_one_around_a_jax_game(around, paid):
    env, rewards = envs.make(jax_toys.Counter(), wrappers=around), []
    result = evaluate(env, Scripted(), 1, record=lambda step: rewards.append(step.reward.item()))
    assert (result.scores, sum(rewards)) == ([10], paid)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("as_list", [False, True])
def test_unequal_games_in_a_vector_environment_keep_their_scores(mode, as_list):
    vector = SyncVectorEnv([functools.partial(Counter, length=each) for each in (2, 4, 9)], autoreset_mode=mode)
    vector = wrappers.vector.TransformReward(wrappers.vector.RecordEpisodeStatistics(vector), np.sqrt)
    env = envs.make(wrappers.vector.DictInfoToList(vector) if as_list else vector)
    assert evaluate(env, Scripted(), 6).scores == [3, 10, 45] * 2


def long_game():
    return wrappers.TimeLimit(Counter(length=99), 8)


gymnasium.register("Unlimited-v0", Counter, kwargs={"length": 99})


@pytest.mark.parametrize(
    "build",
    [
        lambda: envs.make(long_game),
        lambda: envs.make(SyncVectorEnv([long_game])),
        lambda: envs.make("gym:Unlimited-v0", wrappers=["gymnasium.wrappers:TimeLimit(max_episode_steps=8)"]),
        lambda: envs.make(Truncation(jax_toys.Counter(99), 8)),
    ],
)
def test_the_cap_gives_way_to_a_longer_limit_of_the_games_own(a_cap_of_five, build):
    result = evaluate(build(), Scripted(), 1)
    assert (result.scores, result.lengths) == ([36], [8])


def grown(state):
    """Both parts start as Python's 0, and the second gets its floats a step after the first."""
    return state[0] + 0.25, state[0]


class Savings(JaxEnv):
    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def init(self, key):
        return (0, 0), Info.of(jnp.zeros(1))

    def step(self, state, action):
        return grown(state), Info.of(jnp.zeros(1), state[1], state[0] == 0.75)


class SharedSavings(MultiAgentEnv):
    seats, observation_space, action_space = Seats(2), spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def init(self, key):
        return (0, 0), Turn.of(jnp.zeros((2, 1)))

    def step(self, state, actions):
        return grown(state), Turn.of(jnp.zeros((2, 1)), state[1], terminated=state[0] == 0.75)


@pytest.mark.parametrize("game", [Savings(), SharedSavings()], ids=["one agent", "two"])
def test_a_state_that_starts_as_a_whole_number_keeps_its_later_fractions(game):
    env = envs.make(game)
    env.reset()
    assert [env.step(np.zeros(env.num_envs)).reward[0] for _ in range(8)] == [0, 0, 0.25, 0.5] * 2


# PettingZoo

AGENTS = ["a", "b", "c"]
SEEN = [spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(0, 1, (1, 3)), spaces.Discrete(3, start=1)]
BOXES = [spaces.Box(-np.inf, np.inf, (1,)), spaces.Box(0, np.inf, (2,)), spaces.Box(-3, 5, (3,))]
CHOICES = [spaces.Discrete(2), spaces.Discrete(3, start=-1), spaces.Discrete(5)]
PLANS = st.fixed_dictionaries(
    {
        "present": st.lists(st.lists(st.sampled_from(AGENTS), min_size=1, unique=True), min_size=1, max_size=6),
        "seen": st.tuples(*[st.sampled_from(SEEN)] * 3),
        "actions": st.one_of(*(st.tuples(*[st.sampled_from(kind)] * 3) for kind in (BOXES, CHOICES))),
    }
)


class Planned:
    """Who is `present` in each round is laid down. Every agent there is paid the round's number and its own."""

    possible_agents = AGENTS

    def __init__(self, present, seen, actions):
        self.present, self.metadata = [*present, []], {}
        self.observation_space, self.action_space = (
            dict(zip(AGENTS, each, strict=True)).get for each in (seen, actions)
        )

    def observe(self, agent):
        return self.observation_space(agent).sample()

    def reset(self, seed=None, options=None):
        self.round, self.agents = 0, list(self.present[0])
        return {agent: self.observe(agent) for agent in self.agents}, {}

    def step(self, actions):
        assert actions.keys() == set(self.agents) and all(actions[a] in self.action_space(a) for a in actions)
        self.round += 1
        self.agents = list(self.present[self.round])
        rewards = {agent: self.round + AGENTS.index(agent) / 4 for agent in {*actions, *self.agents}}
        left = {agent: agent not in self.agents for agent in rewards}
        return {agent: self.observe(agent) for agent in rewards}, rewards, left, dict.fromkeys(rewards, False), {}

    def close(self):
        pass


def in_turns(plan):
    """One move a round. It books the pay for `last` alone, and has something to pay before the first move."""
    from pettingzoo import AECEnv

    class InTurns(Planned, AECEnv):
        def reset(self, seed=None, options=None):
            self.round, self.agents = 0, []
            self.rewards, self._cumulative_rewards, self.terminations, self.truncations, self.infos = (
                {} for _ in "12345"
            )
            self._open_round()

        def step(self, action):
            if self.terminations[self.agent_selection]:
                return self._was_dead_step(action)
            assert action in self.action_space(self.agent_selection)
            self._cumulative_rewards[self.agent_selection] = 0
            self.round += 1
            self._open_round()

        def _open_round(self):
            present = self.present[self.round]
            self.agents += [agent for agent in present if agent not in self.agents]
            for agent in self.agents:
                owed = self._cumulative_rewards.get(agent, 0) + 1 + self.round + AGENTS.index(agent) / 4
                self.rewards[agent], self._cumulative_rewards[agent], self.infos[agent] = 0, owed, {}
                self.terminations[agent], self.truncations[agent] = agent not in present, False
            self.agent_selection = (present or self.agents)[0]
            self._deads_step_first()

    return InTurns(**plan)


def by_its_own_loop(game):
    returns, steps = dict.fromkeys(AGENTS, 0), 0
    game.reset()
    while game.agents:
        if hasattr(game, "agent_iter"):
            agent, (_, reward, has_left, _, _) = game.agent_selection, game.last()
            game.step(None if has_left else game.action_space(agent).sample())
            rewards, steps = {agent: reward}, steps + (not has_left)
        else:
            rewards, steps = game.step({a: game.action_space(a).sample() for a in game.agents})[1], steps + 1
        returns = {agent: total + rewards.get(agent, 0) for agent, total in returns.items()}
    return [*returns.values()], steps


def zoo_of(build, name="generated"):
    pytest.importorskip("pettingzoo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, name, SimpleNamespace(env=build, __spec__=None))
        return envs.make(f"pettingzoo:{name}")


@pytest.mark.parametrize("build", [lambda plan: Planned(**plan), in_turns], ids=["parallel", "in turns"])
@given(plan=PLANS)
def test_agents_that_come_and_go_are_paid_as_by_pettingzoos_own_loop(build, plan):
    env, steps = zoo_of(lambda: build(plan)), []
    result = play_matches(env, RandomPlayer(0), games=2, record=steps.append)
    returns, length = by_its_own_loop(build(plan))
    assert (sum(step.reward[0] for step in steps) / 2).tolist() == returns
    assert (result.lengths, result.capped) == ([length] * 2, [False] * 2)


@pytest.mark.parametrize("name", ["storm_chasers", "simple_tag_team"])
def test_a_name_does_not_make_rivals_of_a_team(name):
    assert zoo_of(Race, name).spec.seats.is_cooperative
    rivals = type("Rivals", (Race,), {"metadata": {"is_cooperative": False}})
    assert not zoo_of(rivals, name).spec.seats.is_cooperative


class Doubled(MultiAgentEnv):
    env: MultiAgentEnv
    seats, observation_space, action_space = Relay.seats, Relay.observation_space, Relay.action_space

    def init(self, key):
        return self.env.init(key)

    def step(self, state, actions):
        state, turn = self.env.step(state, actions)
        return state, turn.replace(reward=2 * turn.reward)


class DoubledRace(Race):
    def __init__(self, env):
        self.env = env

    def reset(self, **options):
        result, self.agents = self.env.reset(**options), self.env.agents
        return result

    def step(self, actions):
        seen, rewards, *rest = self.env.step(actions)
        self.agents = self.env.agents
        return seen, {agent: 2 * reward for agent, reward in rewards.items()}, *rest


@pytest.mark.parametrize("opponent", [None, "random"])
@pytest.mark.parametrize(("game", "wrapper"), [(Relay(), Doubled), ("pettingzoo:tests.game_toys", DoubledRace)])
def test_a_wrapper_leaves_the_scores_of_several_agents_alone(game, wrapper, opponent):
    def played(*around):
        env, paid = envs.make(game, 2, wrappers=around, opponent=opponent), []
        play = functools.partial(evaluate, episodes=20) if opponent else functools.partial(play_matches, games=20)
        return play(env, RandomPlayer(0), record=lambda step: paid.append(step.reward.sum())).scores, sum(paid)

    pytest.importorskip("pettingzoo")
    (scores, paid), (wrapped_scores, wrapped_paid) = played(), played(wrapper)
    assert wrapped_scores == scores and wrapped_paid == 2 * paid > 0
