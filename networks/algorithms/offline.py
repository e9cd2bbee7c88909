"""Learning a policy from recorded batches, as pure functions: cloning, and implicit Q-learning."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import losses
from jaxcade.networks.algorithms.descent import Descent, TrainState
from jaxcade.networks.algorithms.q_learning import Batch, shifted
from jaxcade.networks.layers.actor_critic import ADVANTAGES, ActorCritic
from jaxcade.networks.recurrent import PlainModel
from jaxcade.networks.settings import CloningSettings, ImplicitQSettings

Tree = Any
Figures = dict[str, jax.Array]


@dataclass(frozen=True)
class Cloning(Descent):
    network: ActorCritic

    def loss(self, params: Tree, state: TrainState, batch: Batch) -> tuple[jax.Array, Figures]:
        logits = self.network.apply(state.variables_with(params), batch.states)[0]
        return losses.policy_loss(logits, batch.actions, jnp.ones(())).mean(), _agreement(logits, batch)

    @functools.partial(jax.jit, static_argnames="self")
    def update(self, state: TrainState, batch: Batch) -> tuple[TrainState, Figures]:
        seen = shifted(state, batch, self.settings.shift_pixels)
        (loss, figures), gradients = jax.value_and_grad(self.loss, has_aux=True)(state.params, *seen)
        return self.apply(state, gradients), {"loss": loss, **figures}


@dataclass(frozen=True)
class ImplicitQ(Cloning):
    """Kostrikov, Nair and Levine (2021), on one trunk, with Q as the value plus an advantage.

    The averaged weights give the next state's value, where the paper's give Q. That saves a pass.
    """

    def init(self, variables: Tree, with_target: bool) -> TrainState:  # type: ignore[override]
        params = {ADVANTAGES: jax.tree.map(jnp.zeros_like, variables["params"]["policy"]), **variables["params"]}
        return super().init({**variables, "params": params}, with_target)

    def loss(self, params: Tree, state: TrainState, batch: Batch) -> tuple[jax.Array, Figures]:
        settings, variables = self.settings, state.variables_with(params)
        heads: Any = self.network.apply(variables, batch.states, method="with_advantages")
        logits, values, advantages = heads
        advantages = losses.chosen(advantages, batch.actions)
        q_values, ahead = values + advantages, self.network.apply(state.variables, batch.next_states)[1]
        q_loss = losses.td_loss(q_values, losses.bootstrap(batch.returns, batch.discounts, ahead), "squared").mean()
        value_loss = losses.expectile_loss(values, jax.lax.stop_gradient(q_values), settings.expectile).mean()
        weights = jnp.exp(jnp.minimum(settings.inverse_temperature * advantages, jnp.log(settings.max_weight)))
        policy_loss = losses.policy_loss(logits, batch.actions, weights / weights.mean()).mean()
        figures = {"q_loss": q_loss, "value": values.mean(), **_agreement(logits, batch)}
        return policy_loss + settings.critic_weight * (q_loss + value_loss), figures


def _agreement(logits: jax.Array, batch: Batch) -> Figures:
    return {"agreement": (logits.argmax(-1) == batch.actions).mean()}


class CloningModel(PlainModel):
    _defaults = CloningSettings()
    _algorithm_class = Cloning


class ImplicitQModel(CloningModel):
    _defaults = ImplicitQSettings()
    _algorithm_class = ImplicitQ

    def _stored_variables(self) -> Tree:
        """Without the advantages, so that the file is that of any other policy."""
        variables = self._state.variables
        return variables | {"params": {name: each for name, each in variables["params"].items() if name != ADVANTAGES}}
