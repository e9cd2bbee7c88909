"""The arithmetic of games of several agents."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from jaxcade import envs
from jaxcade.envs.multi.poker import plays_of
from jaxcade.handlers import Rollout
from jaxcade.handlers.self_play.decisions import own_decisions
from jaxcade.handlers.self_play.equilibrium import nash_shares
from jaxcade.handlers.self_play.exploitability import exploitability, reach_of
from jaxcade.handlers.self_play.pool import Pool
from jaxcade.masks import mask_of
from jaxcade.networks.members import by_member
from jaxcade.seats import is_acting

pytestmark = pytest.mark.brief
seeds = st.integers(0, 10_000).map(np.random.default_rng)
_own_decisions, _nash_shares = jax.jit(own_decisions, static_argnums=1), jax.jit(nash_shares)


@given(seeds)
def test_a_decision_gets_every_reward_until_the_seats_next(rng):
    acts, ended = rng.random(13) < 0.5, rng.random(12) < 0.2
    first, ticks, rewards = np.append(True, ended[:-1]) | (rng.random(12) < 0.1), np.arange(12), rng.normal(size=12)
    seen = {"turn": np.stack([acts[:-1]] * 2, 1)}, {"turn": np.stack([acts[1:] & ~ended] * 2, 1), "tick": ticks}
    rollout = Rollout(seen[0], first, ticks, rewards, ended, ended & False, seen[1], ended & False, ended | True)
    found = jax.tree.map(
        lambda part: np.asarray(part)[:, 0], _own_decisions(jax.tree.map(lambda x: x[:, None], rollout), 8)
    )
    expected = []
    for start in np.flatnonzero(acts[:-1])[:8]:
        end = next(t for t in range(start, 12) if ended[t] or acts[t + 1] or t == 11 or first[t + 1])
        if ended[end] or acts[end + 1]:
            expected.append((start, rewards[start : end + 1].sum(), ended[end], end))
    rows = np.column_stack([found.action, found.reward, found.terminated, found.successor["tick"]])[found.valid]
    assert rows == pytest.approx(np.reshape(expected, (-1, 4)), abs=1e-5)


def test_a_seats_fatal_decision_counts_though_the_game_outlasts_the_rollout_and_a_time_limit_looks_like_a_turn():
    pytest.importorskip("pettingzoo")
    env = envs.make("pettingzoo:tests.game_toys", 1)
    seen, actions = env.reset(), np.ones(2, np.int32)
    played = Rollout.of_step(seen, np.ones(2, bool), actions, env.step(actions))
    decisions = _own_decisions(played, 1)
    assert decisions.valid.all() and decisions.terminated.tolist() == [[True, False]] and decisions.reward[0, 0] == 1
    last = [env.step(actions) for _ in range(2)][-1]
    assert last.truncated.tolist() == is_acting(last.successor).tolist() == [False, True]


@given(seeds)
def test_the_nash_mixture_of_the_allowed_strategies_cannot_be_beaten_by_them(rng):
    payoffs, allowed = rng.normal(size=(12, 12)), np.append(rng.random(11) < 0.7, True)
    payoffs -= payoffs.T
    shares = np.asarray(_nash_shares(payoffs, allowed))
    assert (payoffs @ shares)[allowed].max() < 0.02 and not shares[~allowed].any() and np.isclose(shares.sum(), 1)


def test_the_nash_mixture_is_the_linear_programmes():
    payoffs = np.array([[0, -1, 3], [1, 0, -2], [-3, 2, 0.0]])
    exact = linprog(np.zeros(3), payoffs, np.zeros(3), np.ones((1, 3)), [1]).x
    assert nash_shares(payoffs, np.ones(3, bool)) == pytest.approx(exact, abs=1e-3)


def test_each_row_is_played_by_its_own_member():
    rng = np.random.default_rng(0)
    gains, members, wanted, inputs = rng.random(5), rng.integers(5, size=300), rng.random(300) < 0.8, rng.random(300)
    found = jax.jit(by_member, static_argnums=0)(lambda gain, x: gain * x, gains, members, wanted, inputs)
    assert found == pytest.approx(gains[members] * inputs * wanted)


def test_a_pool_counts_both_seats_waits_to_measure_a_newcomer_and_drops_an_idle_member():
    pool = Pool.of(np.float32(0), 3).with_member(1.0, 10)
    assert pool.solved("nash").shares.tolist() == [0, 1, 0, 0]
    pairs, rewards = np.array([[2, 1], [1, 2]] * 60), np.array([[3, -3], [1, -1]] * 60)
    pool = pool.with_results(pairs, rewards, np.ones(120)).solved("nash")
    assert pool.payoffs[2, 1] == 1 == -pool.payoffs[1, 2] and pool.shares == pytest.approx([0, 0, 1, 0], abs=1e-4)
    pool = pool.with_member(2.0, 20).with_member(3.0, 30)
    assert (pool.params.tolist(), pool.joined.tolist()) == ([0, 3, 1, 2], [-1, 30, 10, 20]) and not pool.games.any()
    beaten = pool.with_results(np.array([[0, 2]] * 50), np.array([[-1, 1]] * 50), np.ones(50)).solved("win-rate")
    assert beaten.shares[2] == pytest.approx(0.658, abs=1e-3) and np.isclose(pool.solved("uniform").shares[1], 1 / 3)


class Quirky:
    """A policy of the card, the public card and the count of bets, in either library's order of actions."""

    cnn, greedy = SimpleNamespace(), False

    def __init__(self, logits):
        self.logits = logits

    def prepare(self, spec, num_envs):
        return None

    def act(self, memory, observation, first):
        seen, actions = observation["seen"], self.logits.shape[-1]
        public = seen[:, 3:6] @ [1, 2, 3] if actions == 3 else 0
        logits = self.logits[seen[:, :3].argmax(1), public, seen[:, 34 if actions == 3 else 7 :].sum(1)]
        self.latest_outputs = np.where(mask_of(observation), logits, -1e9)
        return self.latest_outputs.argmax(1), None


@pytest.mark.parametrize(
    ("game", "theirs", "order", "uniform"),
    [("kuhn_poker", "kuhn_poker", [1, 0], 11 / 24), ("leduc_holdem", "leduc_poker", [2, 0, 1], 4.747222 / 2)],
)
def test_exploitability_is_the_known_one_and_open_spiels(game, theirs, order, uniform):
    pytest.importorskip("pgx")
    env, logits = envs.make(f"pgx:{game}"), np.random.default_rng(0).normal(size=(3, 4, 9, len(order)))
    plays = plays_of(env)
    found = [exploitability(plays, reach_of(plays, Quirky(each), env.spec)) for each in (0 * logits, logits)]
    assert found[0] == pytest.approx(uniform, abs=1e-6)

    pyspiel = pytest.importorskip("pyspiel")
    from open_spiel.python.policy import TabularPolicy, python_policy_to_pyspiel_policy

    policy, suits = TabularPolicy(pyspiel.load_game(theirs)), len(order) - 1
    for row, state in enumerate(policy.states):
        history = state.full_history()
        cards = [each.action // suits for each in history if each.player < 0]
        own = logits[cards[state.current_player()], [*cards, -1][2] + 1, len(history) - len(cards)]
        weights = np.exp(own[order]) * policy.legal_actions_mask[row]
        policy.action_probability_array[row] = weights / weights.sum()
    assert found[1] == pytest.approx(pyspiel.exploitability(policy.game, python_policy_to_pyspiel_policy(policy)))
