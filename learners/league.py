"""A league (Vinyals and others, 2019): IPPO that trains against itself and a pool of its earlier policies.

In some of the games two members of the pool play each other, which measures their payoffs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.handlers.self_play.pool import LEARNER, Pool
from jaxcade.learners.ippo import IPPO, IPPOLearner
from jaxcade.learners.on_policy import LossBatch
from jaxcade.learners.ppo import clipped_loss
from jaxcade.learners.settings.multi_agent import LeagueSettings
from jaxcade.networks.keys import fold_in
from jaxcade.networks.layers.seats import EXPLORING
from jaxcade.networks.losses.equations import chosen
from jaxcade.networks.members import by_member
from jaxcade.networks.optimizer import TrainState, when
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics, Network, Part, Tree
from jaxcade.seats import is_acting, is_first_turn
from jaxcade.trees import select_rows


class LeagueState(State):
    pool: Any = None


def improvement_loss(
    logits: jax.Array, action_values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    """Returns KLENT's loss: the policy imitates the improved one that played, and the values learn the returns."""
    mean, played = rows.weight.dot, rows.played_output
    policy_loss = mean(rows.distribution.divergence(played, logits))
    value_loss = mean((chosen(action_values, rows.action) - rows.returns) ** 2)
    metrics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": mean(rows.distribution.entropy(played))}
    return policy_loss + settings.value_weight * value_loss, metrics


@dataclass(frozen=True, kw_only=True)
class League(IPPO):
    def forward(self, network: Network, stacks: Tree, first: Array, cell: Tree) -> tuple[Tree, ...]:
        return network.heads(stacks, first, cell)[:2]

    def example_values(self) -> np.ndarray:
        return np.ones((2, self.network.num_actions) if self.network.action_values else 2, np.float32)

    def init(self, network: TrainState, frame: Observation, key: Key) -> LeagueState:
        pool = Pool.of(network.params, self.settings.pool_size)
        return LeagueState(**vars(super().init(network, frame, key)), pool=pool)

    def with_other_weights(self, state: Any, change: Callable[[Tree], Tree]) -> Any:
        return state.changed(pool=state.pool.replace(params=change(state.pool.params)))

    def policy(self, state: Any) -> Tree:
        return state.pool, self._exploring(state).network.constants, state.steps

    def next_values(self, state: State, rollout: Rollout) -> jax.Array:
        return super().next_values(self._exploring(state), rollout)

    def _exploring(self, state: Any) -> Any:
        """Returns the state with the present entropy bonus, by which a network of action values plays."""
        constants = state.network.constants | {EXPLORING: {"entropy_bonus": self.now(state).entropy_bonus}}
        return state.changed(network=state.network._replace(constants=constants))

    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """Acts for each seat by the pool's member that sits in it. The memory also says who sits in each seat."""
        (pool, constants, steps), (before, members), acting = policy, memory, is_acting(observation)
        members = jnp.where(first, self.seating(pool, len(first) // 2, fold_in(key, 0)), members)

        def observe(params: Tree, inputs: Tree) -> Tree:
            return observe_with_cell(self.network, {**constants, "params": params}, *inputs)

        inputs = before, observation, is_first_turn(observation)
        outputs, values, after = by_member(observe, pool.params, members, acting, inputs)
        extras = self.extras(before, after, outputs, values) | {"member": members}
        return self.exploration(outputs, steps, key), (select_rows(acting, after, before), members), extras

    def learners_rows(self, games: int) -> np.ndarray:
        """Returns the rows that the learner plays: the first seat of one game, the second of the next, and so on.

        The last games are left for measuring payoffs.
        """
        own = np.arange(games - max(round(games * self.settings.measuring_share), 1))
        return 2 * own + own % 2

    def seating(self, pool: Pool, games: int, key: Key) -> jax.Array:
        rows, shares = self.learners_rows(games), pool.shares * (1 - self.settings.self_play_share)
        shares = shares.at[LEARNER].set(self.settings.self_play_share)
        opponents = jax.random.choice(key, len(shares), rows.shape, p=shares).repeat(2).at[rows].set(LEARNER)
        return jnp.concatenate([opponents, pool.pairs_to_measure(fold_in(key, 0), games - len(rows)).ravel()])

    def train_epochs(self, state: Any, rollout: Rollout, key: Key) -> State:
        pairs, ended = rollout.extras["member"].reshape(-1, 2), (rollout.terminated | rollout.truncated).ravel()[::2]
        pool = state.pool.with_results(pairs, rollout.reward.reshape(-1, 2), ended)
        rows = self.learners_rows(rollout.first.shape[1] // 2)
        state = super().train_epochs(state.changed(pool=pool), jax.tree.map(lambda part: part[:, rows], rollout), key)
        state = when(state.steps >= pool.joined.max() + self.settings.snapshot_steps, self.snapshot, state)
        pool = state.pool.with_learner(state.network.params)
        return state.changed(pool=pool.solved(self.settings.solver, state.network.reward_unit))

    def snapshot(self, state: Any) -> State:
        return state.changed(pool=state.pool.with_member(state.network.params, state.steps))


class LeagueLearner(IPPOLearner):
    """This learner trains a league for zero-sum games of two players. Its weights are those of the latest policy."""

    settings_class = LeagueSettings
    algorithm_class = League

    @property
    def _usual_objective(self) -> Part:  # type: ignore[override]
        return improvement_loss if self.settings.action_values else clipped_loss

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        if self._seats.count != 2 or self._seats.is_cooperative:
            raise ValueError(f"a pool is for games of two rivals, and {spec.id or 'this'} is not one; use ippo or mmd")
        if len(self.algorithm.learners_rows(num_envs // 2)) < 2:
            raise ValueError("the learner needs a game for each seat, beside those for measuring; raise num_envs")
        return super().prepare(spec, num_envs), np.zeros(num_envs, np.int32)

    def metrics(self) -> dict[str, float | None]:
        pool = jax.device_get(self.state.pool.replace(params=None))
        own = {"pool_members": int(pool.is_member.sum()), "pool_payoff": float(pool.payoffs[LEARNER] @ pool.shares)}
        return super().metrics() | own

    def payoff_table(self) -> np.ndarray:
        """Returns a row for each member of the pool, oldest first.

        A row has the step at which the member joined, its share, and its payoff against each member.
        """
        pool = jax.device_get(self.state.pool.replace(params=None))
        order = pool.joined.argsort()[-pool.is_member.sum() :]
        payoffs = np.where((pool.games > 0) | np.eye(len(pool.games), dtype=bool), pool.payoffs, np.nan)
        return np.column_stack([pool.joined[order], pool.shares[order], payoffs[np.ix_(order, order)]])
