"""Each id that a suite registers plays as in the suite's own plain loop, or is refused plainly.

A plain loop starts from our first state, takes our actions and random keys, and yields each step's reward and ending.
"""

import importlib
import pkgutil

import gymnasium
import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.actions import actions_for
from jaxcade.envs.base import copy_seeds
from jaxcade.envs.functional.base import Nested, next_key
from jaxcade.envs.functional.fitting import innermost
from jaxcade.envs.multi.players import RandomPlayer

pytestmark = [pytest.mark.slow, pytest.mark.brief, pytest.mark.filterwarnings("ignore")]
MOST_STEPS = 1_100


def first_state(env):
    state = jax.tree.map(lambda part: part[0], env.games.unpack(env.state))
    while isinstance(state, Nested):
        state = state.inner
    return innermost(env.games.env), state


def in_gymnax(name, env, actions):
    game, params = importlib.import_module("gymnax").make(name)
    state, key = first_state(env)[1]
    step = jax.jit(game.step_env)
    for action in actions:
        _, state, reward, terminated, _ = step(key, state, env.games.actions[action[0]], params)
        key = next_key(key)
        yield reward, terminated or game.is_truncated(state, params)


def in_craftax(name, env, actions):
    ours, (state, key) = first_state(env)
    step = jax.jit(lambda key, state, action: ours.game.step_env(key, state, action, ours.game.default_params))
    for action in actions:
        _, state, reward, done, _ = step(key, state, action[0])
        key = next_key(key)
        yield reward, done


def in_brax(name, env, actions):
    ours, state = first_state(env)
    step = jax.jit(ours.game.step)
    for count, action in enumerate(actions, 1):
        state = step(state, action[0])
        yield state.reward, state.done or count == ours.time_limit


def in_jumanji(name, env, actions):
    step, state = jax.jit(importlib.import_module("jumanji").make(name).step), first_state(env)[1]
    for action in actions:
        state, outcome = step(state, env.games.actions[action[0]])
        yield outcome.reward.sum(), outcome.last()


def in_xminigrid(name, env, actions):
    game, params = importlib.import_module("xminigrid").make(name)
    step, state = jax.jit(game.step), first_state(env)[1]
    for action in actions:
        state = step(params, state, action[0])
        yield state.reward, state.last()


def in_jaxued(name, env, actions):
    ours, state = first_state(env)
    for action in actions:
        _, state, reward, done, _ = ours.game.step(jax.random.key(0), state, action[0], ours.game.default_params)
        yield reward, done


def first_table(env):
    return env.games.env, jax.tree.map(lambda part: part[0], env.games._unpacked(env.state).state)


def in_pgx(name, env, actions):
    ours, (state, opener, _, _, key) = first_table(env)
    step, players = jax.jit(ours.game.step), (opener + np.arange(env.num_envs)) % env.num_envs
    for action in actions:
        state, key = step(state, action[players.tolist().index(state.current_player)], key), next_key(key)
        yield state.rewards[players], state.terminated or state.truncated


def in_jaxmarl(name, env, actions):
    ours, (state, _, key) = first_table(env)
    step, agents = jax.jit(ours.game.step_env), ours.game.agents
    for action in actions:
        own = [ours.padding.action(seat, env.rows.actions[action]) for seat in range(len(agents))]
        _, state, rewards, dones, _ = step(key, state, own if "storm" in name else dict(zip(agents, own, strict=True)))
        key = next_key(key)
        yield np.ravel([rewards[agent] for agent in agents]), dones["__all__"]


def in_pettingzoo(name, env, actions):
    module, padding = importlib.import_module(f"pettingzoo.{name}"), env._games[0].padding
    game = getattr(module, "parallel_env", module.env)()
    game.reset(seed=int(copy_seeds(0, 1)[0]))
    agents = game.possible_agents
    for action in actions:
        own = {agent: padding.action(seat, env.rows.actions[action]) for seat, agent in enumerate(agents)}
        if hasattr(game, "agent_iter"):
            game.step(own[game.agent_selection])
            rewards = {}
            for agent in game.agent_iter():
                _, rewards[agent], terminated, truncated, _ = game.last()
                if not (terminated or truncated):
                    break
                game.step(None)
        else:
            rewards = game.step({agent: own[agent] for agent in game.agents})[1]
        yield np.array([rewards.get(agent, 0) for agent in agents]), not game.agents


def in_gymnasium(name, env, actions):
    game = gymnasium.make(name)
    game.reset(seed=env._first_seed(0))
    for action in actions:
        own = actions_for(game.action_space)[action[0] if env.spec.controls else int(action[0])]
        _, reward, terminated, truncated, _ = game.step(own)
        yield reward, terminated or truncated


def pettingzoos(package):
    families = [f"{package.__path__[0]}/{family}" for family in ("atari", "butterfly", "classic", "sisl")]
    modules = [(path.rpartition("/")[2], each.name) for path in families for each in pkgutil.iter_modules([path])]
    return [f"{family}.{name}" for family, name in modules if name.rpartition("_v")[2].isdecimal()]


def gymnasiums(package):
    """Those that are played as they are. Atari's ids get rules of our own."""
    return [name for name, each in gymnasium.registry.items() if str(each.entry_point).startswith(package.__name__)]


CRAFTAX = [f"Craftax{kind}-{view}-v1" for kind in ("", "-Classic") for view in ("Symbolic", "Pixels")]
SUITES = {
    "brax.envs": ("brax", lambda package: package._envs, in_brax),
    "craftax": ("craftax", lambda package: CRAFTAX, in_craftax),
    "gymnasium": ("gym", gymnasiums, in_gymnasium),
    "gymnax": ("gymnax", lambda package: package.registered_envs, in_gymnax),
    "jaxmarl": ("jaxmarl", lambda package: package.registered_envs, in_jaxmarl),
    "jaxued.environments.maze": ("jaxued", lambda package: ["Maze", *package.level.prefabs], in_jaxued),
    "jumanji": ("jumanji", lambda package: package.registered_environments(), in_jumanji),
    "minigrid": ("gym", gymnasiums, in_gymnasium),
    "mujoco_playground": ("playground", lambda package: package.dm_control_suite.ALL_ENVS, in_brax),
    "pettingzoo": ("pettingzoo", pettingzoos, in_pettingzoo),
    "pgx": ("pgx", lambda package: package.available_envs(), in_pgx),
    "xminigrid": ("xminigrid", lambda package: package.registered_environments(), in_xminigrid),
}
"""By package: the kind of its ids, what lists them, and its plain loop."""
DOWNLOADS = "Sokoban-v0", "MNISTBandit-bsuite", "bridge_bidding"
"""They fetch data as they are built, as Playground's robots do."""


def assert_plays_truly(package, name, env):
    player, seen, actions, steps = RandomPlayer(0), env.reset(), [], []
    player.prepare(env.spec, env.num_envs)
    plain = SUITES[package][2](name, env, actions)
    for _ in range(MOST_STEPS):
        actions.append(player.act(None, seen, np.zeros(env.num_envs))[0])
        reward, has_ended = next(plain)
        step = env.step(actions[-1])
        steps.append((step.reward, np.ravel(reward)))
        assert step.ended.all() == bool(has_ended), f"{name} at step {len(steps)}"
        if has_ended:
            break
        seen = step.observation
    np.testing.assert_allclose(*np.sum(steps, 0), rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("gymnasium", "Taxi-v4"),
        ("gymnax", "Catch-bsuite"),
        ("jaxmarl", "storm_2p"),
        ("pettingzoo", "classic.tictactoe_v3"),
        ("pgx", "kuhn_poker"),
    ],
)
def test_an_id_plays_as_in_its_suites_own_loop(package, name):
    pytest.importorskip(package)
    assert_plays_truly(package, name, envs.make(f"{SUITES[package][0]}:{name}", masks=True))


@pytest.mark.exhaustive
@pytest.mark.parametrize("package", SUITES)
def test_every_id_does_or_is_refused_plainly(package):
    kind, ids, _ = SUITES[package]
    played = 0
    for name in sorted(set(ids(pytest.importorskip(package))).difference(DOWNLOADS)):
        try:
            env = envs.make(f"{kind}:{name}", masks=True)
        except (ImportError, ValueError) as refusal:
            assert any(word in str(refusal) for word in (name, "install")), refusal
            continue
        with env:
            assert_plays_truly(package, name, env)
        played += 1
        jax.clear_caches()
    assert played
