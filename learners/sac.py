"""Soft actor-critic (Haarnoja and others, 2018), for continuous actions and for indices (Christodoulou, 2019).

Two critics learn from replay what an action and the policy's later entropy are worth. The actor climbs the lower of
their values, and a temperature holds its entropy at a target. The critics may normalise each batch, as in CrossQ
(Bhatt and others, 2024), with their kernels held at one length (Palenicek and others, 2025).
"""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy
from jaxcade.handlers.exploration import Sampling
from jaxcade.handlers.replay.dataset import check_fits_in_memory
from jaxcade.learners.off_policy import Experience, OffPolicy, ReplayState, check_capacity, replay_for
from jaxcade.learners.settings.soft import SACSettings
from jaxcade.learners.shell.fitting import frame_of
from jaxcade.learners.shell.soft import SoftLearner, new_critic
from jaxcade.networks.algorithms.descent import STATISTICS, Descent, TrainState, snapshot
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.algorithms.losses import bootstrap, chosen
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.algorithms.sequences import forward
from jaxcade.networks.algorithms.soft import Multiplier, expected, target_entropy, with_input_scaling
from jaxcade.networks.layers.critic import with_unit_kernels
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Network, Part, Saved, Tree


class SACState(ReplayState):
    """Its network is the actor."""

    critic: TrainState = None  # type: ignore[assignment]
    temperature: Multiplier = None  # type: ignore[assignment]
    target_statistics: Tree = None
    """The collection of batch norm's statistics for the target critics, or no collection."""


@dataclass(frozen=True, kw_only=True)
class SAC(OffPolicy):
    critic: Descent

    def metric_names(self) -> tuple[str, ...]:
        return "entropy", "loss", "temperature", "value"

    def init(self, network: TrainState, frame: Observation, key: Key) -> SACState:
        critic = new_critic(self.critic, frame, key, self.settings.frame_stack, with_target=True)
        temperature = Multiplier.of(self.settings.first_temperature)
        statistics = {STATISTICS: snapshot(critic.constants[STATISTICS])} if self.settings.batch_norm else {}
        own = {"critic": critic, "temperature": temperature, "target_statistics": statistics}
        return SACState(**vars(super().init(network, frame, key)), **own)

    def new_replay(self, frame: Observation, num_envs: int) -> Experience:
        check_capacity(
            self.settings.replay_capacity, num_envs, self.settings.frame_stack + 1 + self.settings.longest_window
        )
        ring = super().new_replay(frame, num_envs).store
        if ring and (controls := self.descent.network.controls):
            ring = ring.replace(actions=np.zeros((*ring.actions.shape, controls.size), np.float32))
        return Experience(ring)

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        outputs, _, after = observe_with_cell(self.descent.network, policy.variables, memory, observation, first)
        actions = Sampling(self.descent.network.distribution)(outputs, policy.steps, key)
        return actions, after, None if after[1] is None else {"cell": memory[1]}

    def update(self, state: SACState, key: Key) -> tuple[SACState, Metrics]:
        """Trains the critics on `critic_batches` batches in turn, and the actor on the last of them."""
        now = self.now(state)
        state = state.changed(critic=with_input_scaling(state.critic, state.network, now.frame_stack))
        for index in range(now.critic_batches):
            own_key = branch(key, 1 + index) if index else key
            batch, weights, _ = self.replay.sample(state.replay.store, own_key, now)
            batch, shares = batch.in_units(state.network.reward_unit), weights / weights.sum().clip(1)
            state, loss = self.update_critics(state, batch, shares, branch(own_key, 0), now)
        state, metrics = self.update_actor(state, batch, shares, branch(key, 1), now)
        return state, metrics | {"loss": loss}

    def update_critics(
        self, state: SACState, batch: Batch, shares: Array, key: Key, now: Now
    ) -> tuple[SACState, jax.Array]:
        """The critics were not there as the steps were played, so any torso of theirs starts blank."""
        critic, network, unremembered = state.critic, self.critic.network, batch.without_memory()
        outputs = forward(batch, self.descent.network, state.network.variables, "outputs")[1]
        target = critic.variables_with(critic.target) | state.target_statistics
        ahead = forward(unremembered, network, target, "encoded")[1]
        values, entropy = self.soft_parts(target, ahead, outputs, key)
        targets = bootstrap(batch.returns, batch.discounts, values + state.temperature.value * entropy)

        def valued(network: Network, *inputs: Tree) -> jax.Array:
            encoded, actions = batch.here(network.encoded(*inputs)), batch.actions
            if network.batch_norm and network.controls:  # its statistics must also suit the policy's own actions
                next_actions = self.descent.network.distribution.sample(outputs, key)
                encoded, actions = jnp.concatenate([encoded, ahead]), jnp.concatenate([actions, next_actions])
            return network.valued(encoded, actions)[0][:, : len(targets)]

        def loss(heads: jax.Array) -> tuple[jax.Array, Metrics]:
            taken = heads if network.controls else jax.vmap(chosen, (0, None))(heads, batch.actions)
            return shares @ optax.l2_loss(taken - targets).sum(0), {}

        inputs = unremembered.inputs(network, critic.variables)
        gradients, metrics = self.critic.gradients(critic, loss, key, *inputs, method=valued)
        critic = self.critic.apply(critic, gradients, now.numbers)
        if network.batch_norm:
            critic = critic._replace(params=with_unit_kernels(critic.params))
        target, statistics = optax.incremental_update(
            (critic.params, {name: critic.constants[name] for name in state.target_statistics}),
            (critic.target, state.target_statistics),
            now.target_rate,
        )
        return state.changed(critic=critic._replace(target=target), target_statistics=statistics), metrics["loss"]

    def update_actor(
        self, state: SACState, batch: Batch, shares: Array, key: Key, now: Now
    ) -> tuple[SACState, Metrics]:
        temperature, actor = state.temperature, self.descent.network
        encoded = forward(batch.without_memory(), self.critic.network, state.critic.variables, "encoded")[0]

        def loss(outputs: jax.Array) -> tuple[jax.Array, Metrics]:
            outputs = batch.here(outputs)
            values, entropy = self.soft_parts(state.critic.variables, encoded, outputs, key)
            lack = shares @ (target_entropy(actor.distribution, outputs, now) - entropy)
            metrics = {"value": shares @ values, "entropy": shares @ entropy, "lack": lack}
            return -shares @ (values + temperature.value * entropy), metrics

        inputs = batch.inputs(actor, state.network.variables)
        gradients, metrics = self.descent.gradients(state.network, loss, key, *inputs, method="outputs")
        network = self.descent.apply(state.network, gradients, now.numbers)
        state = state.changed(network=network, temperature=temperature.after(metrics["lack"], now.temperature_rate))
        return state, metrics | {"temperature": temperature.value}

    def soft_parts(self, critics: Tree, encoded: Array, outputs: Array, key: Key) -> tuple[jax.Array, jax.Array]:
        """What the more cautious critic thinks of the policy, and the policy's entropy."""

        def values_of(actions: Array) -> jax.Array:
            return self.critic.network.apply(critics, encoded, actions, method="valued")[0].min(0)

        return expected(self.descent.network.distribution, outputs, values_of, key)


class SACLearner(SoftLearner):
    """Its weights files hold the actor. The critics and the replay are in its `state`."""

    settings_class: Any = SACSettings
    algorithm_class: type[Algorithm] = SAC

    def _parts(self) -> dict[str, Part]:
        critic = self._critic(heads=2, batch_norm=self.settings.batch_norm)
        return super()._parts() | {"critic": critic, "replay": replay_for(self.cnn.module)}

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        check_fits_in_memory(self.settings.replay_capacity, spec.blank())
        return super().prepare(spec, num_envs)

    def learn(self, rollout: Rollout) -> None:
        self._open_replay(frame_of(self.cnn), rollout.first.shape[1])
        state, rollout = self.state, self.shaped(self._with_extras(rollout))
        self.state = _learn(self._on_host(), state.changed(replay=None), state.replay, rollout, self.cnn.next_key())

    def get_state(self) -> Saved:
        return super().get_state() | {"replay_envs": self._replay_envs}

    def set_state(self, state: Saved) -> None:
        self._open_replay(frame_of(self.cnn), state["replay_envs"])
        super().set_state(state | {"state": {"target_statistics": {}} | state["state"]})


@functools.partial(jax.jit, static_argnames="algorithm", donate_argnames="replay")
def _learn(algorithm: SAC, state: SACState, replay: Experience, rollout: Rollout, key: Key) -> SACState:
    """Only the replay is written in place, so that the last sound weights outlive an update that fails."""
    return algorithm.learn(state.changed(replay=replay), rollout, key)
