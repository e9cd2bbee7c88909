"""Users' own parts, as `docs/parts.md` has them."""

import json
import sys
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.handlers import AsyncLoop, CompiledLoop, HostLoop, Replay
from jaxcade.learners import (
    AsyncA3CLearner,
    DQNLearner,
    DQNSettings,
    EvolutionLearner,
    NoveltyLearner,
    PPOLearner,
    PQNLearner,
    PrioritizedExperienceLearner,
    setting,
)
from jaxcade.learners.dqn import DQN
from jaxcade.networks import Head
from jaxcade.networks.losses.heads import CategoricalHead
from tests.every_learner import exhaustive_but
from tests.experiments.conftest import jaxcade as command_line  # noqa: F401
from tests.jax_toys import Endless
from tests.manual import write_files
from tests.toys import catch_score

pytestmark = pytest.mark.slow

CATCH = "jax:tests.jax_toys:Catch"
SMALL = {"network": "mlp", "hidden_units": 64, "warmup_steps": 200}
BOTH_LOOPS = pytest.mark.parametrize("loop", [HostLoop, CompiledLoop])


@pytest.fixture(scope="module", autouse=True)
def guide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    write_files("docs/parts.md", folder)
    sys.path.append(str(folder))
    yield
    sys.path.remove(str(folder))


def started(kind, loop, game=CATCH, **changes):
    env = envs.make(game, 8)
    learner = kind.for_env(env, **SMALL | changes)
    return learner, loop(env, learner)


def train(kind, loop, steps, **changes):
    learner, loop = started(kind, loop, **changes)
    list(loop.run(steps))
    return learner


def flat(learner):
    return np.concatenate([each.ravel() for each in learner.cnn.get_parameters()])


@pytest.mark.parametrize("loop", exhaustive_but(["compiled"], ["host", "compiled"]))
@pytest.mark.parametrize("part", ["--target munchausen:Munchausen", "--head quantiles:Quantiles"])
def test_the_guides_learners_train_resume_and_score_from_their_files_what_they_trained_to(command_line, part, loop):  # noqa: F811
    command_line(f"train dqn {CATCH} {part} --loop {loop} --network mlp --epsilon-steps 4000 --steps 4000 --out run")
    command_line("resume run --steps 16000")
    with open("run/metrics.jsonl") as lines:
        last = json.loads(list(lines)[-1])
    score = f"eval run/weights.safetensors --env {CATCH} --episodes 48 --json"
    if "head" in part:
        assert "name it: --head quantiles:Quantiles" in command_line(score, status=2)
        score += f" {part}"
    assert min(last["score"], last["eval_score"], json.loads(command_line(score))["mean"]) >= 0.7  # random play: -0.7


def test_weights_are_never_played_by_another_head(tmp_path):
    class Pessimistic(Head):
        shape = (32,)

        def values(self, outputs):
            return outputs.min(-1)

    started(DQNLearner, HostLoop, head="quantiles:Quantiles")[0].save(tmp_path / "own")
    started(DQNLearner, HostLoop, atoms=32)[0].save(tmp_path / "c51")
    assert jaxcade.load(tmp_path / "own", head="quantiles:Quantiles").values(np.zeros((7, 7), np.uint8)).shape == (3,)
    for file, head in ("own", Pessimistic), ("c51", "quantiles:Quantiles"):
        with pytest.raises(ValueError, match="gives other values"):
            jaxcade.load(tmp_path / file, head=head)


@BOTH_LOOPS
@pytest.mark.parametrize(
    ("kind", "steps", "parts"),
    [
        (NoveltyLearner, 10_000, {"bonus": "surprise:Surprise", "replay": "recent:Recent", "loss": "optax:log_cosh"}),
        (DQNLearner, 12_000, {"network": "bodies:Body", "exploration": "softmax:boltzmann", "optimizer": optax.adamw}),
        (PPOLearner, 40_000, {"network": "bodies:Body", "loss": "vanilla:policy_gradient", "batch_size": 64}),
    ],
    ids=range(3),
)
def test_the_guides_other_parts_learn_and_their_state_is_saved(loop, kind, steps, parts):
    (learner, running), (heir, resumed) = (started(kind, loop, **parts) for _ in range(2))
    list(running.run(steps))
    assert catch_score(learner) > 0.5  # random play scores -0.7
    if "network" in parts:
        assert np.ptp(learner.cnn.get_variables()["batch_stats"]["network"]["BatchNorm_0"]["var"]) > 0
    heir.set_state(learner.get_state())
    resumed.set_state(running.get_state())
    for each in running, resumed:
        list(each.run(512))
    np.testing.assert_array_equal(flat(heir), flat(learner))


@BOTH_LOOPS
@pytest.mark.brief
def test_each_part_is_really_the_one_that_is_used(loop):
    @dataclass(frozen=True, kw_only=True)
    class Mine(DQNSettings):
        wage: float = setting(3.0, "Every target.")

    class Learner(DQNLearner):
        settings_class = Mine

    def fixed_wage(batch, q, settings):
        return 0 * batch.returns + settings.wage, 0 * q.online

    def always_last(values, step, key):
        return jnp.ones(len(values), int)

    parts = {"target": fixed_wage, "exploration": always_last, "optimizer": optax.sgd(0.3), "input_scaling": "none"}
    parts["weight_averaging"] = 0.95
    learner = train(Learner, loop, 1_500, game=Endless(), network="linear", dueling=False, learning_rate=1e-9, **parts)
    np.testing.assert_allclose(learner.cnn.get_output(np.ones((1, 1, 3))), [[0, 3]], atol=0.3)


@BOTH_LOOPS
def test_schedules_count_steps_and_compile_nothing_as_they_change(loop, caplog):
    def stairs(*values):
        return lambda step: jnp.array(values)[(step // 6_000).clip(max=2)]

    schedules = {"discount": stairs(0.5, 0.8, 0.9), "n_step": stairs(1, 4, 2), "learning_rate": stairs(0.01, 0.01, 0)}
    changes = {"network": "linear", "input_scaling": "none", "target_period_steps": 32, "epsilon": stairs(1, 0.5, 0.25)}
    learner, running = started(DQNLearner, loop, game=Endless(), **schedules, **changes)
    values = []
    for stage in range(3):
        with jax.log_compiles(stage > 0):
            list(running.run(5_992))
        values.append(learner.cnn.get_output(np.ones((1, 1, 3))).max())
    assert values == pytest.approx([2, 5, 5], abs=0.2) and "Compiling" not in caplog.text
    assert (learner.discount, learner.metrics()["epsilon"]) == pytest.approx((0.9, 0.25))
    with pytest.raises(ValueError, match="follows a schedule"):
        learner.discount = 0.5


@pytest.mark.parametrize(
    ("kind", "loop"),
    [
        (DQNLearner, HostLoop),
        (DQNLearner, CompiledLoop),
        (PQNLearner, HostLoop),
        (AsyncA3CLearner, CompiledLoop),
        (EvolutionLearner, HostLoop),
    ],
)
@pytest.mark.brief
def test_a_setting_changed_in_mid_run_takes_effect_or_raises(kind, loop):
    learner, running = started(kind, loop, network="linear", **{"weight_averaging": 0} if kind is DQNLearner else {})
    first = flat(learner)
    list(running.run(1_024))
    learner.settings, before = learner.settings.replace(learning_rate=1e-12), flat(learner)
    list(running.run(1_024))
    assert np.abs(flat(learner) - before).max() < 1e-6 < np.abs(before - first).max()
    with pytest.raises(ValueError, match="hidden_units cannot change"):
        learner.settings = learner.settings.replace(hidden_units=3)
    if kind is DQNLearner:
        with pytest.raises(ValueError, match="switched on or off"):
            learner.settings = learner.settings.replace(weight_averaging=0.5)
        assert (learner.settings.hidden_units, learner.cnn.settings.weight_averaging) == (64, 0)


def test_attributes_set_by_hand_reach_the_compiled_loop():
    learner, running = started(
        DQNLearner, CompiledLoop, game=Endless(), network="linear", input_scaling="none", learning_rate=0.01
    )
    list(running.run(512))
    learner.discount, learner.action_handler.curr_rand_val = 0.5, 0.3
    list(running.run(2_000))
    assert learner.cnn.get_output(np.ones((1, 1, 3))).max() == pytest.approx(2, abs=0.3)
    assert learner.metrics()["epsilon"] == pytest.approx(0.3 - 2_000 * learner.action_handler.diff)


@pytest.mark.parametrize("loop", [HostLoop, CompiledLoop])
@pytest.mark.brief
def test_a_warm_up_raised_in_mid_run_counts_the_steps_already_stored(loop):
    learner, running = started(DQNLearner, loop, network="linear", warmup_steps=100, update_period_steps=8)
    list(running.run(512))
    learner.minimum_replay_size, before = 400, learner.cnn.updates
    list(running.run(256))
    assert learner.cnn.updates == before + 256 // 8


def test_assigned_settings_overrule_an_attribute_only_if_they_name_it():
    learner, _ = started(DQNLearner, HostLoop, network="linear", discount=0.99)
    learner.discount, learner.cnn.target_period = 0.5, 7
    learner.settings = learner.settings.replace(batch_size=4)
    assert (learner.discount, learner.cnn.target_period) == (0.5, 7)
    learner.settings = learner.settings.replace(discount=0.99).replace(batch_size=8)
    assert learner.discount == 0.99


def test_a_schedule_given_in_mid_run_replaces_the_presets_own():
    settings = DQNSettings.preset("fast").replace(n_step=optax.constant_schedule(2))
    assert settings.hyperparameters_at(0)["n_step"] == 2


@pytest.mark.brief
def test_estimates_that_begin_in_mid_run_are_of_the_steps_that_they_are_stored_with():
    def latest_values(first_priority):
        learner, running = started(
            PrioritizedExperienceLearner, HostLoop, network="linear", warmup_steps=500, first_priority=first_priority
        )
        list(running.run(64))
        learner.settings = learner.settings.replace(first_priority="estimate")
        list(running.run(64))
        return learner.get_state()["extras"]

    np.testing.assert_equal(latest_values("highest"), latest_values("estimate"))


@pytest.mark.brief
def test_the_compiled_loop_follows_an_attribute_that_shapes_the_rewards():
    class Scaled(DQNLearner):
        scale = 1.0

        def shape_rewards(self, rollout):
            return rollout.reward * self.scale

    linear = {"network": "linear", "input_scaling": "none", "learning_rate": 0.02, "replay_capacity": 400}
    learner, running = started(Scaled, CompiledLoop, game=Endless(), discount=0, **linear)
    list(running.run(256))
    learner.scale = 3.0
    list(running.run(4_000))
    assert learner.cnn.get_output(np.ones((1, 1, 3))).max() == pytest.approx(3, abs=0.3)


@pytest.mark.brief
def test_the_host_loop_keeps_what_an_algorithm_does_to_the_network():
    class Shrinking(DQN):
        def train_batch(self, state, key):
            state, loss = super().train_batch(state, key)
            params = jax.tree.map(jnp.zeros_like, state.network.params)
            return state.changed(network=state.network._replace(params=params)), loss

    class Idle(DQN):
        def learn(self, state, rollout, key):
            return state

    def trained(algorithm):
        kind = type("Own", (DQNLearner,), {"algorithm_class": algorithm})
        learner, running = started(kind, HostLoop, network="linear")
        list(running.run(512))
        return learner

    assert not any(np.any(each) for each in jax.tree.leaves(trained(Shrinking).state.network.params))
    assert trained(Idle).cnn.updates == 0


@pytest.mark.brief
def test_two_parts_of_one_class_are_not_taken_for_each_other():
    class Weighted(Replay):
        def __init__(self, weight):
            self.weight = weight

        def draw(self, ring, key, settings):
            return *super().draw(ring, key, settings)[:2], self.weight

    class Wide(CategoricalHead):
        def __init__(self, width):
            super().__init__((5,))
            self.width = width

    losses = []
    for weight in (1.0, 0.0):
        learner, running = started(DQNLearner, HostLoop, network="linear", replay=Weighted(weight))
        list(running.run(512))
        losses.append(learner.metrics()["loss"])
    assert losses[0] > losses[1] == 0
    with pytest.raises(ValueError, match="with width among its fields"):
        DQNSettings(head=Wide(2))


class AlwaysDropping(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dropout(0.5, deterministic=False)(x)


@dataclass
class Mutable:
    def __call__(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head": "quantiles"}, "MODULE:NAME"),
        ({"head": "quantiles:Missing"}, "cannot build the head"),
        ({"head": "softmax:boltzmann"}, "it lacks shape, values"),
        ({"head": "quantiles:Quantiles", "atoms": 5}, "only one of them"),
        ({"target": Mutable()}, "frozen dataclass"),
        ({"target": lambda batch, q, settings: (batch.returns[:, None], q.online)}, "rewards must have the shape"),
        ({"loss": lambda values, targets: (values - targets).mean()}, "a row for each step"),
        ({"exploration": lambda values, step, key: values}, "an index for each"),
        ({"optimizer": "math:sqrt"}, "not an optax.GradientTransformation"),
        ({"network": AlwaysDropping}, "`train` argument"),
        ({"discount": lambda step: step / 1000}, "out of bounds"),
        ({"discount": lambda step: 0.9 if step < 5 else 0.99}, "with jax.numpy"),
        ({"batch_size": lambda step: 32}, "takes no schedule"),
        ({"seed": [0, 1]}, "seeds=N"),
    ],
)
@pytest.mark.brief
def test_a_part_that_cannot_work_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        train(DQNLearner, HostLoop, 240, **{"network": "linear"} | changes)


def test_workers_refuse_batch_norm():
    with pytest.raises(ValueError, match="BatchNorm"):
        started(AsyncA3CLearner, AsyncLoop, network="bodies:Body")


def test_a_line_to_nothing_is_a_schedule_whatever_its_rounding():
    assert DQNSettings(learning_rate=optax.linear_schedule(0.001, 0, 4_000)).value_at("learning_rate", 2_000) > 4e-4
