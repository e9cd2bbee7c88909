"""Export to ONNX. `export` itself compares each file with `predict`, and one more process plays them without JAX."""

import pickle
import subprocess
import sys

import flax.linen as nn
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import Agent, envs, export
from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.networks.layers.torsos import TORSOS, Torso
from tests.any_actions import game_for
from tests.every_learner import exhaustive_but

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the export extra")
inputs_of = pytest.importorskip("jaxcade.experiments.export.onnx_file", exc_type=ImportError).inputs_of
pytestmark = [pytest.mark.brief, pytest.mark.slow]

VECTOR, PICTURE = spaces.Box(-3, 3, (3,), np.float64), spaces.Box(0, 255, (3, 140, 150), np.uint8)
TORQUES = spaces.Box(np.float32([0, -2]), np.float32([100, 2]))


KINDS_OF_NETWORK = "dqn", "evolve", "a3c", "async-q", "pqn", "ppo", "sac", "mappo", "mmd", "psro", "iql"


class Anything(gymnasium.Env):
    def __init__(self, observation_space, action_space, mask_size=0):
        self.observation_space, self.action_space = observation_space, action_space
        self._info = {"action_mask": np.ones(mask_size, bool)} if mask_size else {}

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), self._info

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, self._info


class OwnBody(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        x = nn.gelu(nn.BatchNorm(not train)(nn.Conv(4, (3, 3))(x)))
        return nn.Dropout(0.5, deterministic=not train)(nn.avg_pool(x, (2, 2), (2, 2)))


class OwnTorso(Torso):
    def blank(self, rows):
        return np.ones((rows, self.units), np.float32)

    @nn.compact
    def step(self, carry, inputs):
        return (jnp.tanh(nn.Dense(self.units)(jnp.concatenate([carry, inputs], 1))),) * 2


def agent_for(algorithm, env, **settings):
    """Untrained weights, stirred so that their actions depend on what they see."""
    cnn, rng = learner_class(algorithm).for_env(env, hidden_units=16, **settings).cnn, np.random.default_rng(0)
    variables = cnn.get_variables()
    stirred = jax.tree.map(lambda x: np.float32(x + 0.2 * rng.standard_normal(x.shape)), variables["params"])
    cnn.restart_from(variables | {"params": stirred})
    return Agent(cnn, seed=0)


def anything(*described, **options):
    return envs.make(lambda: Anything(*described), 2, **options)


SERVER = """
import pickle, sys, onnxruntime
for path, inputs in iter(lambda: pickle.load(sys.stdin.buffer), None):
    pickle.dump((onnxruntime.InferenceSession(path).run(None, inputs), "jax" in sys.modules), sys.stdout.buffer)
    sys.stdout.flush()
"""


@pytest.fixture(scope="module")
def server():
    with subprocess.Popen([sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process
        pickle.dump(None, process.stdin)


@pytest.fixture
def session_of(server, tmp_path):
    def exported(agent):
        session = onnxruntime.InferenceSession(path := export(agent, tmp_path / "policy.onnx"))
        for rows in 1, 5:
            inputs = {name: np.ones((rows, *each.shape), each.dtype) for name, each in inputs_of(agent.policy).items()}
            pickle.dump((path, inputs), server.stdin)
            server.stdin.flush()
            outputs, has_jax = pickle.load(server.stdout)
            assert not has_jax and {len(each) for each in outputs} == {rows}
            if not agent.policy.is_mixed:
                np.testing.assert_equal(outputs, session.run(None, inputs))
        return session

    return exported


def signature(ends):
    return [(each.name, each.type.removeprefix("tensor(")[:-1], each.shape[1:]) for each in ends]


@pytest.mark.parametrize("algorithm", exhaustive_but(KINDS_OF_NETWORK, ALGORITHMS))
def test_every_learner(algorithm, session_of):
    env = envs.make(game_for(learner_class(algorithm)), 8)
    assert session_of(agent_for(algorithm, env)).get_outputs()[0].name == "action"


@pytest.mark.parametrize("torso", [*TORSOS, OwnTorso])
def test_every_torso(torso, session_of):
    session = session_of(agent_for("ppo", anything(VECTOR, TORQUES), torso=torso))
    assert [each.name for each in session.get_inputs()] == ["observation", "memory"]
    assert [each.name for each in session.get_outputs()] == ["action", "next_memory"]


@pytest.mark.parametrize(
    ("algorithm", "space", "outputs"),
    [
        ("dqn", spaces.Discrete(4, start=-2), [("action", "int64", [])]),
        ("dqn", spaces.MultiDiscrete([2, 3]), [("action", "int64", [2])]),
        ("ppo", spaces.MultiBinary(14), [("action", "int8", [14])]),
        ("sac", TORQUES, [("action", "float", [2])]),
        (
            "ppo",
            spaces.Dict(gear=spaces.Discrete(3), pedal=TORQUES),
            [("action.gear", "int64", []), ("action.pedal", "float", [2])],
        ),
    ],
)
def test_every_kind_of_action(algorithm, space, outputs, session_of):
    session = session_of(agent_for(algorithm, anything(VECTOR, space, normalize=True)))
    assert signature(session.get_inputs()) == [("observation", "double", [3])]
    assert signature(session.get_outputs()) == outputs


@pytest.mark.parametrize("head", [{"quantiles": 4}, {"atoms": 11, "noisy": True}])
def test_every_head(head, session_of):
    assert session_of(agent_for("dqn", anything(VECTOR, spaces.Discrete(3)), **head))


@pytest.mark.parametrize("network", ["impala", OwnBody])
def test_other_networks(network, session_of):
    env = anything(spaces.Box(0, 255, (12, 12, 3), np.uint8), TORQUES)
    assert session_of(agent_for("ppo", env, network=network))


def test_a_dict_with_a_mask_is_read_by_its_keys(session_of):
    seen = spaces.Dict(camera=PICTURE, room=spaces.Discrete(5, start=1), speed=VECTOR)
    session = session_of(agent_for("dqn", anything(seen, spaces.MultiDiscrete([2, 3]), 5), frame_stack=1))
    assert signature(session.get_inputs()) == [
        ("camera", "uint8", [3, 140, 150]),
        ("room", "int64", []),
        ("speed", "double", [3]),
        ("action_mask", "bool", [5]),
    ]


def test_keys_may_be_nested_hold_the_mask_or_clash_with_the_files_own_names(session_of):
    seen = spaces.Dict(action=VECTOR, action_mask=spaces.MultiBinary(9), memory=spaces.Dict(age=spaces.Discrete(2)))
    seen.seed(0)
    session = session_of(agent_for("ppo", anything(seen, spaces.Discrete(9)), frame_stack=2))
    names = ["observation.action", "action_mask", "observation.memory.age", "memory"]
    assert [each.name for each in session.get_inputs()] == names


def test_jax_is_left_as_it_was(session_of):
    session_of(agent_for("dqn", anything(VECTOR, spaces.Discrete(3))))
    assert not [each for each in vars(jnp).values() if "jax2onnx" in str(getattr(each, "__module__", ""))]


def test_a_file_that_differs_is_not_written(tmp_path, monkeypatch):
    agent = agent_for("sac", anything(VECTOR, TORQUES))
    monkeypatch.setattr(agent.policy, "_variables", jax.tree.map(np.zeros_like, agent.policy._variables))
    with pytest.raises(ValueError, match="differs from predict"):
        export(agent, tmp_path / "policy.onnx")
    assert not list(tmp_path.iterdir())


def test_the_pure_policy_is_jitted_and_plays_as_predict_does():
    agent, rng = agent_for("ppo", anything(VECTOR, spaces.Discrete(6), 6), torso="gru"), np.random.default_rng(0)
    policy, memory, state, played = jax.jit(agent.policy), None, None, set()
    for _ in range(5):
        seen, mask = rng.standard_normal((7, 3)), rng.random((7, 6)) < 0.8
        action, memory = policy(seen, memory, mask)
        expected, state = agent.predict(seen, state, action_masks=mask)
        np.testing.assert_array_equal(action, expected)
        played |= set(expected)
    assert len(played) > 1


SERVICE = """
import sys, ale_py, gymnasium, numpy as np, onnxruntime
from ale_py.vector_env import AtariVectorEnv

session = onnxruntime.InferenceSession(sys.argv[1])
env = AtariVectorEnv("pong", 1, stack_num=1, repeat_action_probability=0.0, use_fire_reset=False)
frames, memory, points = env.reset(seed=0)[0], np.zeros((1, session.get_inputs()[1].shape[1]), np.float32), []
while len(points) < 8:
    action, memory = session.run(None, {"observation": frames[:, 0], "memory": memory})
    frames, reward, *_ = env.step(action)
    points += list(reward[reward != 0])
print(sum(points), "jax" in sys.modules)
"""


def test_the_commands_file_wins_at_pong_without_jax(jaxcade):
    assert "must end in .onnx" in jaxcade("export pretrained:pong --out pong.safetensors", 2)
    assert "observation uint8[batch, 84, 84]" in jaxcade("export pretrained:pong --out pong.onnx")
    served = subprocess.run([sys.executable, "-c", SERVICE, "pong.onnx"], capture_output=True, text=True)
    points, has_jax = served.stdout.split()
    assert float(points) >= 4 and has_jax == "False"
