"""The Nature network's update as one usually writes it, in plain Flax and Optax."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState


class Nature(nn.Module):
    num_actions: int

    @nn.compact
    def __call__(self, stacks):
        x = jnp.transpose(stacks, (0, 2, 3, 1)) / 255
        for features, size, stride in (32, 8, 4), (64, 4, 2), (64, 3, 1):
            x = nn.relu(nn.Conv(features, (size, size), stride, "VALID")(x))
        x = nn.relu(nn.Dense(512)(x.reshape(len(x), -1)))
        return nn.Dense(self.num_actions)(x)


@jax.jit
def update(state: TrainState, target, batch):
    targets = batch.returns + batch.discounts * state.apply_fn(target, batch.next_states).max(-1)

    def loss(params):
        values = state.apply_fn(params, batch.states)[jnp.arange(len(targets)), batch.actions]
        return optax.huber_loss(values, targets).mean()

    value, gradients = jax.value_and_grad(loss)(state.params)
    return state.apply_gradients(grads=gradients), value


def updater(num_actions: int, batch) -> Callable[[], jax.Array]:
    """Each call makes one update, and returns its loss."""
    network = Nature(num_actions)
    target = jax.jit(network.init)(jax.random.key(0), batch.states)
    optimizer = optax.chain(optax.clip_by_global_norm(10), optax.adam(1e-4))
    state = TrainState.create(apply_fn=network.apply, params=target, tx=optimizer)

    def call() -> jax.Array:
        nonlocal state
        state, loss = update(state, target, batch)
        return loss

    return call
