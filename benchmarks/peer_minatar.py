"""PPO and PQN on MinAtar in one plain file of JAX, with the `fast` preset's network and updates."""

import itertools
from collections.abc import Iterator

import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState

ROUNDS_IN_A_CALL = 16


class Network(nn.Module):
    actions: int
    width: int

    @nn.compact
    def __call__(self, stacks):
        x = stacks.reshape(len(stacks), -1)
        for _ in range(2):
            x = nn.relu(nn.LayerNorm()(nn.Dense(self.width)(x)))
        return nn.Dense(self.actions)(x), nn.Dense(1)(x)[:, 0]


def step_counts(algorithm: str, game: str, num_envs: int, settings) -> Iterator[int]:
    """Trains for ever, and yields the steps so far."""
    (env, rules), is_ppo, ticks = gymnax.make(game), algorithm == "ppo", settings.rollout_steps
    network = Network(env.num_actions, settings.hidden_units)

    def outputs(params, stacks):
        each, value = network.apply(params, stacks)
        q = value[:, None] + each - each.mean(1, keepdims=True)
        return (each, value) if is_ppo else (q, q.max(1))

    def loss(params, stacks, action, played, advantage, returns):
        each, value = outputs(params, stacks)
        rows = jnp.arange(len(action))
        if not is_ppo:
            return optax.l2_loss(each[rows, action], returns).mean()
        logs, advantage = jax.nn.log_softmax(each), (advantage - advantage.mean()) / (advantage.std() + 1e-6)
        ratio = jnp.exp(logs[rows, action] - played)
        gain = jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage).mean()
        entropy = -(jnp.exp(logs) * logs).sum(1).mean()
        return settings.value_weight * ((value - returns) ** 2).mean() - gain - settings.entropy_bonus * entropy

    def tick(carry, key):
        train, games, stacks = carry
        choosing, exploring, stepping = jax.random.split(key, 3)
        each, value = outputs(train.params, stacks)
        action = jax.random.categorical(choosing, each * is_ppo)
        if not is_ppo:
            action = jnp.where(jax.random.uniform(exploring, action.shape) < 0.1, action, each.argmax(1))
        played = jax.nn.log_softmax(each)[jnp.arange(num_envs), action]
        keys = jax.random.split(stepping, num_envs)
        frame, games, reward, *endings, _ = jax.vmap(env.step, (0, 0, 0, None))(keys, games, action, rules)
        done = jnp.stack(endings).any(0)
        pushed = jnp.concatenate([stacks[:, 1:] * ~done.reshape(-1, 1, 1, 1, 1), frame[:, None]], 1)
        return (train, games, pushed), (stacks, action, played, value, reward, done)

    def earlier(later, step):
        (advantage, next_value), (value, reward, done) = later, step
        advantage = reward - value + settings.discount * ~done * (next_value + settings.gae_lambda * advantage)
        return (advantage, value), advantage

    def update(train, batch):
        return train.apply_gradients(grads=jax.grad(loss)(train.params, *batch)), None

    def play_and_learn(carry, key):
        playing, shuffling = jax.random.split(key)
        (train, games, stacks), steps = jax.lax.scan(tick, carry, jax.random.split(playing, ticks))
        last = jnp.zeros(num_envs), outputs(train.params, stacks)[1]
        advantages = jax.lax.scan(earlier, last, steps[3:], reverse=True)[1]
        rows = [each.reshape(-1, *each.shape[2:]) for each in (*steps[:3], advantages, advantages + steps[3])]

        def epoch(train, key):
            order = jax.random.permutation(key, ticks * num_envs).reshape(-1, settings.batch_size)
            return jax.lax.scan(update, train, [each[order] for each in rows])

        return (jax.lax.scan(epoch, train, jax.random.split(shuffling, settings.epochs))[0], games, stacks), None

    key = jax.random.key(0)
    frame, games = jax.vmap(env.reset, (0, None))(jax.random.split(key, num_envs), rules)
    stacks = jnp.repeat(frame[:, None], settings.frame_stack, 1)
    optimizer = optax.chain(optax.clip_by_global_norm(settings.max_gradient_norm), optax.adam(settings.learning_rate))
    carry = TrainState.create(apply_fn=None, params=network.init(key, stacks), tx=optimizer), games, stacks
    call = jax.jit(lambda carry, key: jax.lax.scan(play_and_learn, carry, jax.random.split(key, ROUNDS_IN_A_CALL))[0])
    for index in itertools.count():
        carry = jax.block_until_ready(call(carry, jax.random.fold_in(key, index)))
        if index:  # the first call's weak types make the second compile too
            yield index * ROUNDS_IN_A_CALL * ticks * num_envs
