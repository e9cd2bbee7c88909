"""Learners with a torso. The examples are those of `docs/memory.md`."""

import sys

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

import jaxcade
from jaxcade import envs
from jaxcade.envs import functional
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import CompiledLoop, HostLoop, OfflineLoop, Rollout
from jaxcade.learners import BCLearner, DQNLearner, IQLLearner, PPOLearner, PuPOSettings
from jaxcade.learners.pupo import corrected_advantages
from jaxcade.networks import Pretrained
from jaxcade.networks.layers.torsos import GRU
from jaxcade.networks.schedules import ScheduledSettings
from tests import jax_toys, toys
from tests.every_learner import record
from tests.manual import write_files

pytestmark = pytest.mark.slow

CUES = "jax:tests.jax_toys:CueRecall"
SMALL = {"hidden_units": 32, "warmup_steps": 200, "frame_stack": 1}
# At the usual step size, batches this small now and then unlearn a cue.
SMALL_BATCHES = {"rollout_steps": 16, "batch_size": 64, "learning_rate": 3e-4}
REPLAYED = {"sequence_steps": 8, "burn_in_steps": 2, "batch_size": 64, "update_period_steps": 16}


@pytest.fixture(scope="module", autouse=True)
def guide(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    write_files("docs/memory.md", folder)
    sys.path.append(str(folder))
    yield
    sys.path.remove(str(folder))


def share_recalled(learner, folder, **parts):
    """By the saved weights, through `predict`. Chance is 0.25."""
    learner.save(folder / "weights")
    agent, cues, state = jaxcade.load(folder / "weights", **parts), np.arange(4), None
    for time in range(6):
        seen = {"cue": np.full(4, 4) if time else cues, "asks": np.full(4, time == 5, np.float32)}
        actions, state = agent.predict(seen, state)
    return (actions == cues).mean()


@pytest.mark.parametrize(
    ("algorithm", "torso", "loop", "steps", "changes"),
    [
        ("pupo", "attention", CompiledLoop, 40_000, {"attention_steps": 8} | SMALL_BATCHES),
        ("prioritized", "gru", HostLoop, 8_000, REPLAYED | {"epsilon_steps": 3_000}),
        ("sac", "mingru", CompiledLoop, 12_000, REPLAYED | {"target_rate": 0.05}),
        ("a3c", "leaky:Leaky", CompiledLoop, 60_000, {}),
    ],
)
def test_it_recalls_a_cue(algorithm, torso, loop, steps, changes, tmp_path):
    env = envs.make(CUES, 16)
    learner = learner_class(algorithm).for_env(env, torso=torso, **SMALL | changes)
    list(loop(env, learner).run(steps))
    assert share_recalled(learner, tmp_path, **{"torso": torso} if ":" in torso else {}) == 1


class Recaller:
    def prepare(self, spec, num_envs):
        return np.zeros(num_envs, int)

    def act(self, memory, observation, first):
        """It names the cue only when asked, so that its own earlier steps are no help."""
        memory = np.where(first, observation["cue"].argmax(1), memory)
        return memory * (observation["asks"][:, 0] > 0), memory


def test_a_clone_carries_its_memory_from_batch_to_batch_and_iql_refuses_its_weights(tmp_path):
    env = envs.make(CUES, 8)
    assert record(tmp_path / "games", env, Recaller(), 40) == 1
    learner = BCLearner.for_env(env, torso="mingru", hidden_units=32, sequence_steps=8, batch_size=64)
    list(OfflineLoop(env, learner, tmp_path / "games").run(64 * 500))
    assert share_recalled(learner, tmp_path) == 1 and learner.metrics()["agreement"] > 0.99
    with pytest.raises(ValueError, match="has a torso, which IQLLearner cannot train"):
        IQLLearner.for_env(env, load=tmp_path / "weights")


def test_pupo_discounts_what_followed_an_action_that_has_become_unlikely():
    no, zeros = np.zeros((3, 1), bool), np.zeros((3, 1))
    segment = Rollout(zeros, no, zeros, zeros, no, no, zeros, no, ~no).segment()
    now, errors = ScheduledSettings(PuPOSettings(discount=0.5, gae_lambda=0.8), {}), np.float32([[1], [2], [4]])
    found = corrected_advantages(segment, errors, np.float32([[3], [0.5], [1]]), now)
    np.testing.assert_allclose(found[:, 0], [1 + 0.4 * 1.8, 0.5 * (2 + 0.4 * 4), 4], rtol=1e-6)


@pytest.mark.brief
def test_the_first_update_sees_the_policy_that_played():
    def moved(logits, values, rows, settings):
        return 0 * logits.sum(), {"moved": abs(logits - rows.played_output).max()}

    env = envs.make(CUES, 4)
    own = {"torso": "attention", "attention_steps": 3, "torso_layers": 2, "rollout_steps": 4, "batch_size": 6}
    learner = PPOLearner.for_env(env, loss=moved, initializer="glorot", input_scaling="none", hidden_units=8, **own)
    list(HostLoop(env, learner).run(48))
    assert learner.cnn.updates and learner.metrics()["moved"] < 1e-4


class FrozenGRU(Pretrained):
    @staticmethod
    def load():
        torso = GRU(4)
        return torso, jax.jit(torso.init)(jax.random.key(7), torso.blank(1), np.ones((1, 1, 32)), np.ones((1, 1), bool))


@pytest.mark.brief
def test_a_pretrained_body_moves_at_its_share_of_the_rate_and_a_frozen_torso_not_at_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = {"kernel": np.random.normal(size=(6, 32)).astype(np.float32), "bias": np.zeros(32, np.float32)}
    save_file(first, "encoder.safetensors")
    env, parts = envs.make(functional.FlattenObservation(jax_toys.CueRecall()), 4), {"network": "encoder:Encoder"}
    one_update = {"rollout_steps": 8, "epochs": 1, "input_scaling": "none", "learning_rate": 0.5, "annealing_steps": 0}
    learner = PPOLearner.for_env(env, torso=FrozenGRU, **parts, **one_update)
    list(HostLoop(env, learner).run(32))
    learner.save("weights")
    agent = jaxcade.load("weights", torso=FrozenGRU, **parts)

    # Adam's first step is as large as its rate.
    moved = np.abs(agent.features(np.zeros(6, np.float32)))
    assert learner.cnn.updates == 1 and np.median(moved) == pytest.approx(0.1 * 0.5, rel=0.05)
    variables = learner.cnn.get_variables()
    assert "torso" not in variables["params"]
    jax.tree.map(np.testing.assert_array_equal, variables["pretrained"]["torso"]["variables"], FrozenGRU.load()[1])
    with pytest.raises(ValueError, match=r"may not import code.*--torso"):
        jaxcade.load("weights", **parts)


@pytest.mark.brief
@pytest.mark.parametrize("game", [toys.Counter, f"jax:{jax_toys.__name__}:Counter"])
def test_the_last_action_and_reward_are_shown_and_are_blank_as_a_game_starts(game):
    env = envs.make(game, wrappers="jaxcade.envs.last_step:LastStep")
    seen = [env.reset(), *(env.step([time % 2]).observation for time in range(4))]
    assert [each["last_action"][0, :2].tolist() for each in seen] == [[0, 0], [1, 0], [0, 1], [1, 0], [0, 0]]
    assert [each["last_reward"].item() for each in seen] == [0, 1, 2, 3, 0]
    assert not env.spec.options.untrusted


@pytest.mark.parametrize(
    ("algorithm", "changes", "complaint"),
    [
        ("ppo", {"torso": "transformer"}, "torso cannot be"),
        ("ppo", {"torso_layers": 2}, "no effect without --torso"),
        ("dqn", {"torso": "gru", "shift_pixels": 2}, "single steps"),
        *((name, {"torso": "gru"}, "no setting 'torso'") for name in ("reppo", "iql", "async-q", "evolve")),
    ],
)
def test_what_cannot_work_is_refused(algorithm, changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        learner_class(algorithm).settings_class.preset("fast", **changes)


@pytest.mark.brief
def test_a_state_alone_is_refused_by_a_network_that_remembers():
    learner = DQNLearner.for_env(envs.make(toys.Counter), torso="gru", hidden_units=4)
    with pytest.raises(ValueError, match="a state alone is not enough"):
        learner.get_game_action()
