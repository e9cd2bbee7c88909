"""PPO for the arena with a coach, who knows the route to the food. The agent itself sees only pixels and its speed.

The coach adds two losses. The agent's features must point along the route, and at first its policy must steer along it.
The weights are those of any PPO.
"""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxcade.envs.arena import Arena
from jaxcade.envs.arena.routes import FAR
from jaxcade.learners import PPO, PPOLearner
from jaxcade.networks.keys import fold_in
from jaxcade.networks.schedules import ScheduledSettings

POINTING_WEIGHT, STEERING_WEIGHT = 0.25, 0.15
STEERING_SHARE = 0.3
"""Of the run, over which that loss fades. It cannot teach a search, as the coach never has to look."""
BEARINGS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
TURNS = np.radians([0, 18, -18])
"""What each of the three turns does in a decision of three steps."""


class ForPasses(Arena):
    """Makes all arenas worth the same: their food adds up to 1, a pass adds 1, and nothing costs more than 1."""

    def step(self, state, action):
        world, info = super().step(state, action)
        passes = world.has_passed & (world.terminated | ~state.has_passed)
        meal = info.reward / jnp.maximum(world.pass_mark + 1, 0.5) + passes
        return world, info.replace(reward=jnp.where(info.reward > 0, meal, jnp.maximum(info.reward, -1)))


def muon(learning_rate):
    """With steps as large as Adam's, which takes the biases and the outputs."""

    def axes(kernel):
        is_hidden = kernel.ndim > 1 and kernel.shape[-1] >= 16
        return optax.contrib.MuonDimensionNumbers(tuple(range(kernel.ndim - 1)), -1) if is_hidden else None

    matrices = functools.partial(jax.tree.map, axes)
    return optax.contrib.muon(
        learning_rate, beta=0.9, eps=1e-5, consistent_rms=0.2, muon_weight_dimension_numbers=matrices
    )


def pointing_losses(features, turn, length):
    """Of the route's direction, and of its length. The read-out is fixed, so it adds nothing to the weights."""
    read_out = np.random.RandomState(0).randn(features.shape[1], len(BEARINGS) + 1).astype("f")
    outputs = features @ (read_out - read_out.mean(0)) * (1.5 / features.shape[1] ** 0.5)
    direction = optax.softmax_cross_entropy(outputs[:, 1:], jax.nn.softmax(8 * jnp.cos(turn[:, None] - BEARINGS)))
    return direction, (outputs[:, 0] / 2 - jnp.log((length + 3) / 20)) ** 2


def steering_loss(logits, turn, velocity):
    """The coach turns so as to undo any skid, and drives on when that is roughly ahead."""
    wanted = jnp.arctan2(14 * jnp.sin(turn) - velocity[:, 0] / 2, 14 * jnp.cos(turn) - velocity[:, 2] / 4)
    turns = jax.nn.softmax(-(((wanted.clip(-0.5, 0.5)[:, None] - TURNS) / 0.2) ** 2))
    drives = jax.nn.sigmoid(8 * (jnp.cos(wanted) - 0.55))
    moves = jnp.stack([0.8 * (1 - drives), drives, 0.2 * (1 - drives)], 1)
    return optax.softmax_cross_entropy(logits, (moves[:, :, None] * turns[:, None]).reshape(logits.shape))


def with_features(network, stacks, first, cell):
    features, _ = network.remembered(stacks, first, cell)
    policy, value = (network.get_variable("params", name) for name in ("policy", "value"))
    return features @ policy["kernel"] + policy["bias"], features @ value["kernel"][:, 0] + value["bias"], features


@dataclass(frozen=True, kw_only=True)
class Coached(PPO):
    def now(self, state):
        """The step size falls to nothing."""
        left = jnp.maximum(1 - state.steps / self.settings.annealing_steps, 0)
        return ScheduledSettings(self.settings, super().now(state).hyperparameters | {"rate_share": left})

    def steps(self, rollout, rows):
        stacks, first, rows = super().steps(rollout, rows)
        return stacks | {"coach": rollout.info}, first, rows

    def update(self, network, inputs, rows, key, now):
        stacks, left = dict(inputs[0]), now.rate_share
        turn, length = map(stacks.pop("coach").get, CoachedLearner.info_keys)
        on_a_route = rows.weight * (length > 1.3) * (length < FAR - 1)
        steering_weight = STEERING_WEIGHT * jnp.maximum(1 - (1 - left) / STEERING_SHARE, 0)

        def loss(outputs):
            logits, values, features = outputs
            value, metrics = self.objective(logits, values, rows._replace(value_unit=1.0), now)
            direction, distance = pointing_losses(features, turn, length)
            value += POINTING_WEIGHT * (on_a_route @ direction + rows.weight @ distance)
            value += steering_weight * on_a_route @ steering_loss(logits, turn, stacks["velocity"][:, -1])
            return value, {"outputs": logits, "own": metrics}

        key = fold_in(key, network.updates)
        gradients, found = self.optimizer.gradients(network, loss, key, stacks, *inputs[1:], method=with_features)
        network = self.optimizer.apply(network, gradients, now.hyperparameters)
        return network, found["outputs"], found["own"] | {"loss": found["loss"]}


class CoachedLearner(PPOLearner):
    algorithm_class = Coached
    info_keys = "route_turn", "route_length"
