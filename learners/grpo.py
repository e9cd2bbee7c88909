"""Group relative policy optimisation (Shao and others, 2024): PPO's clip, with no critic.

The games of a group begin alike, and each is judged by how its return compares with the others'.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxcade.envs import Environment
from jaxcade.envs.spec import MAX_EPISODE_STEPS, EnvSpec, Observation, warn_once
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.handlers.exploration import Sampling
from jaxcade.learners.on_policy import LossBatch, OnPolicyLearner
from jaxcade.learners.ppo import PPO, clipped_gain
from jaxcade.learners.settings.on_policy import MAX_ROLLOUT_STEPS, GRPOSettings
from jaxcade.learners.settings.presets import step_bytes
from jaxcade.memory_limit import memory_limit
from jaxcade.networks.optimizer import TrainState, snapshot
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, File, Key, Metrics, Part, Saved, Tree

_COPIES_OF_A_ROLLOUT = 6
"""About this many copies of a rollout are in memory as it is joined and shuffled, with room to spare."""


class GRPOState(State):
    reference: Tree = None
    """The reference holds the weights that training began with, if the policy is to stay near them."""


def group_advantages(returns: Array, group_size: int) -> jax.Array:
    """Returns each return less its group's mean, over one deviation that all groups share.

    With its own deviation, a group with no luck would outvote one with a rare prize.
    """
    groups = returns.reshape(-1, group_size)
    advantages = (groups - groups.mean(1, keepdims=True)).ravel()
    return advantages / (advantages.std() + 1e-6)


def group_loss(
    outputs: jax.Array, values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    mean = rows.weight.dot
    policy_loss, entropy = (
        -mean(clipped_gain(outputs, rows, settings.clip_range)),
        mean(rows.distribution.entropy(outputs)),
    )
    reference_kl = rows.reference_kl(outputs)
    loss = policy_loss + settings.reference_weight * reference_kl - settings.entropy_bonus * entropy
    return loss, {"policy_loss": policy_loss, "entropy": entropy, "reference_kl": reference_kl}


@dataclass(frozen=True, kw_only=True)
class GRPO(PPO):
    def init(self, network: TrainState, frame: Observation, key: Key) -> GRPOState:
        reference = snapshot(self.network.reference_params(network.params)) if self.settings.reference_weight else None
        return GRPOState(**vars(super().init(network, frame, key)), reference=reference)

    def metric_names(self) -> tuple[str, ...]:
        return *super().metric_names(), "cut_after"

    def rollout_metrics(self, rollout: Rollout) -> Metrics:
        """Returns the metric `cut_after`, which is the rollout's length if a game has outlasted it, and else 0."""
        return {"cut_after": jnp.where((rollout.terminated | rollout.truncated).any(0).all(), 0.0, len(rollout.first))}

    def with_other_weights(self, state: Any, change: Callable[[Tree], Tree]) -> Any:
        return state.changed(reference=state.reference and change(state.reference))

    def estimate_returns(self, state: Any, rollout: Rollout, now: ScheduledSettings) -> tuple[TrainState, LossBatch]:
        """Returns the network, and rows in which each step has its game's return and group advantage.

        Only each environment's first game counts, as the later ones did not begin alike.
        """
        ended, played = rollout.terminated | rollout.truncated, rollout.extras
        counts = rollout.valid & (ended.cumsum(0) == ended)
        returns = (rollout.reward * counts).sum(0) / state.network.reward_unit
        returns, advantages, _ = jnp.broadcast_arrays(returns, group_advantages(returns, now.group_size), counts)
        rows = LossBatch(rollout.action, played["output"], returns, advantages, counts, self.distribution)
        if state.reference is None:
            return state.network, rows
        return state.network, rows._replace(reference_output=self.outputs_by(state.reference, state, rollout))


class GRPOLearner(OnPolicyLearner):
    """This learner trains a policy by GRPO, and never trains its value.

    Its weights are those of any other policy, so it can start from BC's or PPO's.
    """

    settings_class = GRPOSettings
    algorithm_class = GRPO
    has_values = trains_values = tolerates_lag = False

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """Returns a learner for `env`, with rollouts as long as its time limit where that is known and short."""
        if env.time_limit and env.time_limit <= MAX_ROLLOUT_STEPS and "rollout_steps" not in changes:
            changes = {"rollout_steps": env.time_limit, "whole_games": True} | changes
        return super().for_env(env, preset, seed=seed, load=load, **changes)

    @property
    def group_size(self) -> int:  # type: ignore[override]
        return self.settings.group_size

    def parts(self) -> dict[str, Part]:
        return {"exploration": Sampling(self.cnn.module.distribution), "objective": group_loss}

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        if num_envs % self.group_size:
            raise ValueError(
                f"GRPO compares games in groups, so group_size ({self.group_size}) must divide num_envs ({num_envs})"
            )
        room = memory_limit() // (_COPIES_OF_A_ROLLOUT * num_envs * step_bytes(spec) * (2 + self.settings.frame_stack))
        self._longest_rollout = min(room, MAX_EPISODE_STEPS)
        return super().prepare(spec, num_envs)

    def _record(self, metrics: dict[str, float]) -> None:
        """Records the metrics, and doubles the length of the rollouts once a game has outlasted one."""
        super()._record(metrics)
        if not ((steps := int(metrics["cut_after"])) and self.settings.whole_games):
            return
        if steps >= self._longest_rollout:
            warn_once(f"a rollout has room for {self.rollout_steps:,} steps, so GRPO cuts each game there")
        else:
            self.rollout_steps = max(self.rollout_steps, min(2 * steps, self._longest_rollout))

    def get_state(self) -> Saved:
        return super().get_state() | {"rollout_steps": self.rollout_steps}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.rollout_steps = state["rollout_steps"]
