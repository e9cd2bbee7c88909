import functools

import flax.linen as nn
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcade.networks import Torso
from jaxcade.networks.blueprint import Blueprint
from jaxcade.networks.layers.torsos import PlainLSTM
from jaxcade.networks.settings import ActorCriticSettings

pytestmark = pytest.mark.brief
STEPS, LANES = 7, 3


class Leaky(Torso):
    """A user's, whose blank is not zero."""

    def blank(self, rows):
        return np.ones((rows, self.units), np.float32)

    @nn.compact
    def step(self, carry, inputs):
        carry = 0.9 * carry + nn.Dense(self.units)(inputs)
        return carry, carry


KINDS = {
    "lstm": {"torso": "lstm"},
    "gru": {"torso": "gru", "torso_layers": 2},
    "mingru": {"torso": "mingru"},
    "attention": {"torso": "attention", "attention_steps": 4, "torso_layers": 2},
    "own": {"torso": Leaky, "torso_layers": 2},
}


@functools.cache
def unroller(kind):
    own = ActorCriticSettings(
        network="linear", input_scaling="none", initializer="glorot", hidden_units=6, **KINDS[kind]
    )
    network = (blueprint := Blueprint((1, 5), 2, own)).network
    variables = blueprint.initial_variables(0)

    @jax.jit
    def unroll(cell, inputs, first):
        outputs, _, cell = network.apply(variables, inputs.reshape(-1, 1, 5), first, cell)
        return cell, outputs.reshape(*first.shape, -1)

    return unroll, network.memory.blank(LANES)


def played(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(STEPS, LANES, 5)).astype(np.float32), rng.random((STEPS, LANES)) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 10**6))
@settings(max_examples=20)
def test_stepping_equals_unrolling_also_from_a_used_memory(kind, seed):
    unroll, blank = unroller(kind)
    start, (inputs, first) = unroll(blank, *played(seed + 1))[0], played(seed)
    cell, stepped = start, []
    for t in range(STEPS):
        cell, outputs = unroll(cell, inputs[t : t + 1], first[t : t + 1])
        stepped.append(outputs[0])
    last, whole = unroll(start, inputs, first)
    np.testing.assert_allclose(stepped, whole, atol=2e-4)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-4), cell, last)


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 10**6), st.integers(1, STEPS - 1))
@settings(max_examples=20)
def test_a_start_erases_everything_and_no_environment_reaches_another(kind, seed, time):
    unroll, blank = unroller(kind)
    inputs, first = played(seed)
    first[:, 0] = False
    other = inputs.copy()
    other[:time, 0] += 1
    remembered, changed = (unroll(blank, each, first)[1] for each in (inputs, other))
    assert not np.allclose(remembered[time, 0], changed[time, 0], atol=1e-6)
    np.testing.assert_array_equal(remembered[:, 1:], changed[:, 1:])

    first[time, 0] = True
    used = unroll(blank, *played(seed + 1))[0]
    afresh = unroll(blank, np.roll(inputs, -time, 0), np.roll(first, -time, 0))[1]
    np.testing.assert_allclose(unroll(used, other, first)[1][time:, 0], afresh[: STEPS - time, 0], atol=2e-4)


def test_the_plain_lstm_is_flaxs_own_with_the_same_weights():
    torso, (inputs, _) = PlainLSTM(4), played(0)
    never = np.zeros((STEPS, LANES), bool)
    variables = torso.init(jax.random.key(0), torso.blank(LANES), inputs, never)
    flax_own = nn.RNN(nn.OptimizedLSTMCell(4), time_major=True).apply({"params": {"cell": variables["params"]}}, inputs)
    np.testing.assert_allclose(torso.apply(variables, torso.blank(LANES), inputs, never)[1], flax_own, atol=1e-5)
