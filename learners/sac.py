"""Soft actor-critic (Haarnoja and others, 2018), for continuous actions and for indices (Christodoulou, 2019).

Two critics learn from replay what an action and the policy's later entropy are worth. The actor climbs the lower of
their values, and a temperature holds its entropy at a target.
"""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Replay, Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy
from jaxcade.learners.off_policy import Experience, OffPolicy, ReplayState
from jaxcade.learners.settings.soft import SACSettings
from jaxcade.learners.shell.fitting import frame_of
from jaxcade.learners.shell.soft import SoftLearner, new_critic
from jaxcade.networks.algorithms.descent import Descent, TrainState
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.algorithms.losses import bootstrap, chosen
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.algorithms.soft import Multiplier, expected, seeing_like, target_entropy
from jaxcade.networks.parts import resolve
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Part, Saved, Tree


class SACState(ReplayState):
    """Its network is the actor."""

    critic: TrainState = None  # type: ignore[assignment]
    temperature: Multiplier = None  # type: ignore[assignment]


@dataclass(frozen=True, kw_only=True)
class SAC(OffPolicy):
    critic: Descent

    def metric_names(self) -> tuple[str, ...]:
        return "entropy", "loss", "temperature", "value"

    def init(self, network: TrainState, frame: Observation, key: Key) -> SACState:
        critic = new_critic(self.critic, frame, key, self.settings.frame_stack, with_target=True)
        temperature = Multiplier.of(self.settings.first_temperature)
        return SACState(**vars(super().init(network, frame, key)), critic=critic, temperature=temperature)

    def new_replay(self, frame: Observation, num_envs: int) -> Experience:
        if self.settings.replay_capacity < (
            least := num_envs * (self.settings.frame_stack + 1 + self.settings.longest_window)
        ):
            raise ValueError(f"replay_capacity must be at least {least:,} to hold a window of each of {num_envs} games")
        ring = super().new_replay(frame, num_envs).store
        if controls := self.descent.network.controls:
            ring = ring.replace(actions=np.zeros((*ring.actions.shape, controls.size), np.float32))
        return Experience(ring)

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        outputs, _, memory = observe_with_cell(self.descent.network, policy.variables, memory, observation, first)
        return self.descent.network.distribution.sample(outputs, key), memory, None

    def update(self, state: SACState, key: Key) -> tuple[SACState, Metrics]:
        now = self.now(state)
        batch, weights, _ = self.replay.sample(state.replay.store, key, now)
        state = state.changed(critic=seeing_like(state.critic, state.network))
        shares = weights / weights.sum().clip(1)
        state, loss = self.update_critics(state, batch, shares, branch(key, 0), now)
        state, metrics = self.update_actor(state, batch.states, shares, branch(key, 1), now)
        return state, metrics | {"loss": loss}

    def update_critics(
        self, state: SACState, batch: Batch, shares: Array, key: Key, now: Now
    ) -> tuple[SACState, jax.Array]:
        critic, outputs = state.critic, self.descent.network.apply(state.network.variables, batch.next_states)[0]
        values, entropy = self.soft_parts(critic.variables_with(critic.target), batch.next_states, outputs, key)
        targets = bootstrap(batch.returns, batch.discounts, values + state.temperature.value * entropy)

        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            taken = heads[0] if self.critic.network.controls else jax.vmap(chosen, (0, None))(heads[0], batch.actions)
            return shares @ optax.l2_loss(taken - targets).sum(0), {}

        gradients, metrics = self.critic.gradients(critic, loss, key, batch.states, batch.actions)
        critic = self.critic.apply(critic, gradients, now.numbers)
        target = optax.incremental_update(critic.params, critic.target, now.target_rate)
        return state.changed(critic=critic._replace(target=target)), metrics["loss"]

    def update_actor(
        self, state: SACState, stacks: Tree, shares: Array, key: Key, now: Now
    ) -> tuple[SACState, Metrics]:
        temperature = state.temperature

        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            values, entropy = self.soft_parts(state.critic.variables, stacks, heads[0], key)
            lack = shares @ (target_entropy(self.descent.network.distribution, heads[0], now) - entropy)
            metrics = {"value": shares @ values, "entropy": shares @ entropy, "lack": lack}
            return -shares @ (values + temperature.value * entropy), metrics

        gradients, metrics = self.descent.gradients(state.network, loss, key, stacks)
        network = self.descent.apply(state.network, gradients, now.numbers)
        state = state.changed(network=network, temperature=temperature.after(metrics["lack"], now.temperature_rate))
        return state, metrics | {"temperature": temperature.value}

    def soft_parts(self, critics: Tree, stacks: Tree, outputs: Array, key: Key) -> tuple[jax.Array, jax.Array]:
        """What the more cautious critic thinks of the policy, and the policy's entropy."""

        def values_of(actions: Array) -> jax.Array:
            return self.critic.network.apply(critics, stacks, actions)[0].min(0)

        return expected(self.descent.network.distribution, outputs, values_of, key)


class SACLearner(SoftLearner):
    """Its weights files hold the actor. The critics and the replay are in its `state`."""

    settings_class: Any = SACSettings
    algorithm_class: type[Algorithm] = SAC
    _replay_envs = 0

    def _parts(self) -> dict[str, Part]:
        return super()._parts() | {"critic": self._critic(heads=2), "replay": resolve(Replay, "replay")}

    def learn(self, rollout: Rollout) -> None:
        self._open_replay(rollout.first.shape[1])
        state = self.state
        self.state = _learn(
            self._on_host(), state.changed(replay=None), state.replay, self.shaped(rollout), self.cnn.next_key()
        )

    def _open_replay(self, num_envs: int) -> None:
        if num_envs != self._replay_envs:
            replay = self.algorithm.new_replay(frame_of(self.cnn), num_envs) if num_envs else Experience()
            self._state, self._replay_envs = self._state.changed(replay=replay), num_envs

    def get_state(self) -> Saved:
        return super().get_state() | {"replay_envs": self._replay_envs}

    def set_state(self, state: Saved) -> None:
        self._open_replay(state["replay_envs"])
        super().set_state(state)


@functools.partial(jax.jit, static_argnames="algorithm", donate_argnames="replay")
def _learn(algorithm: SAC, state: SACState, replay: Experience, rollout: Rollout, key: Key) -> SACState:
    """Only the replay is written in place, so that the last sound weights outlive an update that fails."""
    return algorithm.learn(state.changed(replay=replay), rollout, key)
