"""Makes each seat's part of a rollout look like a game for one."""

import jax
import jax.numpy as jnp

from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.types import Tree
from jaxcade.seats import has_left, is_acting, is_first_turn


def own_decisions(rollout: Rollout, count: int) -> Rollout:
    """Returns each row's first `count` decisions, and filler if it has fewer.

    A decision gets all rewards up to the seat's next one, so a loss on another's move counts. One whose outcome lies
    beyond the rollout is filler too, unless the seat has left: otherwise only survivors would be learned from.
    """
    acting, ticks = is_acting(rollout.observation), jnp.arange(len(rollout.first))
    is_over = rollout.terminated | rollout.truncated | is_acting(rollout.successor)
    goes_on = ~is_over & ~jnp.roll(rollout.first, -1, 0).at[-1].set(True)

    def earlier(later: Tree, step: Tree) -> tuple[Tree, Tree]:
        tick, reward, goes_on = step
        here = reward + goes_on * later[0], jnp.where(goes_on, later[1], tick)
        return here, here

    blank = jnp.zeros(acting.shape[1]), jnp.zeros(acting.shape[1], int)
    rewards, last_ticks = jax.lax.scan(earlier, blank, (ticks, rollout.reward, goes_on), reverse=True)[1]
    starts = jnp.argsort(~acting, 0)[:count]
    rollout = rollout._replace(reward=rewards, first=is_first_turn(rollout.observation), valid=acting)
    terminated = rollout.terminated | has_left(rollout.successor)
    outcomes = {"terminated": terminated, "truncated": rollout.truncated, "successor": rollout.successor}
    outcomes, is_known = _at(_at(starts, last_ticks), (outcomes, is_over | terminated))
    decisions = _at(starts, rollout)
    return decisions._replace(**outcomes, valid=decisions.valid & is_known)


def _at(ticks: jax.Array, tree: Tree) -> Tree:
    return jax.tree.map(lambda part: jax.vmap(lambda row, at: row[at], 1, 1)(part, ticks), tree)
