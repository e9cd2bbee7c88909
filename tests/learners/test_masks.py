"""Legal-action masks. The games raise at any forbidden action, so each test also shows that none is played."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import jaxcade
from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.experiments.run.scorer import tester_of as make_tester
from jaxcade.handlers import ActionHandler, CompiledLoop, HostLoop, evaluate
from jaxcade.handlers.exploration import Checked, EpsilonGreedy
from jaxcade.learners import DQNLearner, PPOLearner
from jaxcade.masks import FORBIDDEN, mask_of
from tests.control_toys import Doors
from tests.toys import Scripted

pytestmark = pytest.mark.slow

JAX_DOORS = "jax:tests.control_toys:JaxDoors"
QUICK = {"learning_rate": 3e-3, "batch_size": 32}
RECIPES = {
    "dqn": QUICK | {"epsilon_steps": 500, "discount": 0.5},
    "pqn": QUICK | {"epsilon_steps": 1_000, "rollout_steps": 8, "discount": 0.5},
    "ppo": QUICK | {"rollout_steps": 8},
    "grpo": {"learning_rate": 1e-2, "rollout_steps": 4, "reference_weight": 0.01},
    "sac": QUICK | {"update_period_steps": 4, "discount": 0.5},
    "reppo": QUICK | {"rollout_steps": 8, "discount": 0.5},
    "a3c": {"learning_rate": 3e-3},
}


@pytest.mark.parametrize(
    ("algorithm", "game", "loop"),
    [*((name, Doors, HostLoop) for name in RECIPES), ("dqn", JAX_DOORS, CompiledLoop), ("ppo", JAX_DOORS, HostLoop)],
)
def test_it_learns_among_the_legal_actions(algorithm, game, loop):
    env = envs.make(game, 8, normalize=algorithm == "ppo")
    learner = learner_class(algorithm).for_env(env, hidden_units=16, warmup_steps=64, **RECIPES[algorithm])
    list(loop(env, learner).run(4_000))
    unmasked = envs.make(game, 8, seed=1, masks=False, normalize=algorithm == "ppo")
    assert evaluate(unmasked, make_tester(learner.cnn, 1, 0.02, 0, True), 32).mean > -0.4


class Trap(gymnasium.Env):
    """The first state allows both actions, and pays 10 for the second. The last state forbids that one, and pays 1."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.is_last = False
        return np.ones(1, np.float32), {"action_mask": [1, 1]}

    def step(self, action):
        reward, ends, self.is_last = 10.0 if action else float(self.is_last), self.is_last or bool(action), True
        return np.ones(1, np.float32), reward, ends, False, {"action_mask": [1, 0]}


@pytest.mark.parametrize("changes", [{}, {"double_q": True}])
def test_a_target_never_counts_on_a_forbidden_action(changes):
    """The states look alike, so the first action's value is a mean over them: 1 by the mask, and else about 5."""
    env = envs.make(Trap, 8)
    settings = {"network": "linear", "dueling": False, "n_step": 1, "epsilon": 1.0, "learning_rate": 0.03}
    learner = DQNLearner.for_env(env, warmup_steps=64, input_scaling="none", **settings | changes)
    list(HostLoop(env, learner).run(5_000))
    np.testing.assert_allclose(jaxcade.Agent(learner.cnn).values(np.ones(1, np.float32)), [1, 10], atol=0.3)


@pytest.mark.parametrize("source", ["info", "method", "observation"])
@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_each_source_gives_the_mask_of_the_observation_that_it_comes_with(source, mode):
    games = []

    def build():
        games.append(Doors(source))
        return games[-1]

    env = envs.make(SyncVectorEnv([build] * 3, autoreset_mode=mode) if mode else build, 3)
    observation = env.reset()
    for _ in range(12):
        expected = [game.open if game.open.any() else np.ones(6) for game in games[-3:]]
        np.testing.assert_array_equal(mask_of(observation), expected)
        step = env.step(mask_of(observation).argmax(1))
        assert mask_of(step.successor)[step.ended].all()
        observation = step.observation


class Pairs(Doors):
    action_space = spaces.MultiDiscrete([2, 4])

    def show(self):
        self.open = np.int8([1, 0, 0, 1, 0, 1])
        return np.zeros(1, np.float32), {"action_mask": (self.open[:2], self.open[2:])}

    def reward(self, action):
        assert self.open[action + np.array([0, 2])].all()
        return 0


@pytest.mark.parametrize(("factored", "mask"), [(False, [0, 1, 0, 1, 0, 0, 0, 0]), (True, [1, 0, 0, 1, 0, 1])])
@pytest.mark.brief
def test_each_branch_has_a_mask_of_its_own(factored, mask):
    env = envs.make(Pairs, 4, factored=factored)
    assert mask_of(env.reset())[0].tolist() == mask
    list(HostLoop(env, PPOLearner.for_env(env)).run(80))


@pytest.mark.parametrize(("mask", "message"), [([1, 1], "has 2 entries"), ([0] * 6, "allows no action")])
def test_a_broken_mask_is_named(mask, message):
    class Broken(Doors):
        def show(self):
            return np.zeros(1, np.float32), {"action_mask": mask}

    with pytest.raises(ValueError, match=f"Broken is broken .*{message}"):
        envs.make(Broken)


def test_exploring_is_uniform_over_the_legal_actions():
    values, handler = np.tile(np.float32([FORBIDDEN, 3, FORBIDDEN, 2, 1]), (3_000, 1)), ActionHandler.constant(1, 0)
    handler.set_legal_actions(range(5))
    for actions in (
        handler.get_actions(values),
        EpsilonGreedy(lambda _: 1)(jax.device_put(values), 0, jax.random.key(0)),
    ):
        np.testing.assert_allclose(np.bincount(actions) / 3_000, [0, 1 / 3, 0, 1 / 3, 1 / 3], atol=0.03)
    assert set(Checked(lambda *_: jax.numpy.zeros(3_000, np.int32))(values, 0, jax.random.key(0)).tolist()) == {1}


@pytest.mark.brief
def test_a_run_finds_the_masks_and_its_agent_asks_for_them(tmp_path):
    agent = jaxcade.load(jaxcade.train("dqn", "gym:Doors-v0", steps=64, out=tmp_path), epsilon=1)
    masks, observations = np.eye(6)[[4, 2]], np.zeros((2, 1), np.float32)
    assert agent.predict(observations, action_masks=masks, deterministic=False)[0].tolist() == [4, 2]
    assert agent.predict(observations[0], action_masks=masks[1])[0] == 2
    with pytest.raises(ValueError, match="pass action_masks="):
        agent.predict(observations)


class Shaped(DQNLearner):
    def shape_rewards(self, rollout):
        return rollout.reward + rollout.observation[..., 0]


class Acting(DQNLearner):
    def act(self, memory, observation, first):
        return super().act(memory, observation, first)


@pytest.mark.brief
@pytest.mark.parametrize("kind", [Shaped, Acting])
def test_a_subclass_obeys_them_unasked(kind, tmp_path):
    assert jaxcade.load(jaxcade.train(kind, "gym:Doors-v0", steps=200, out=tmp_path)).spec.masks


def test_they_stay_out_of_the_observation_only_if_that_is_asked():
    assert mask_of(envs.make("gym:Taxi-v4").reset()).shape == (1, 6)
    env = envs.make("gym:Taxi-v4", masks=False)
    assert env.reset().shape == (1, 500) and evaluate(env, Scripted(), 1).mean < -200


def test_a_mask_that_only_steps_give_is_not_ignored():
    class Late(Doors):
        def reset(self, **options):
            return super().reset(**options)[0], {}

    (env := envs.make(game := Late())).reset()
    with pytest.raises(ValueError, match="so reset must give one too"):
        env.step([game.open.argmax()])


class Board(Doors):
    """Has too many combinations to list, but for a mask with an entry for each."""

    action_space = spaces.MultiDiscrete([25, 4, 9, 9])

    def show(self):
        self.open = self.np_random.random(self.action_space.nvec) < 0.01
        return np.zeros(1, np.float32), {"action_mask": self.open}

    def reward(self, action):
        assert self.open[tuple(action)]
        return 0


@pytest.mark.brief
def test_a_mask_may_have_an_entry_for_each_of_many_combinations():
    env = envs.make(Board, 4)
    list(HostLoop(env, learner := PPOLearner.for_env(env, hidden_units=4)).run(80))
    observation, info = (game := Board()).reset()
    game.step(jaxcade.Agent(learner.cnn).predict(observation, action_masks=info["action_mask"])[0])
    assert len(env.spec.actions) == 8_100 and envs.make(Board, masks=False).spec.controls


@pytest.mark.brief
def test_evaluating_unmasked_weights_leaves_the_environment_its_masks():
    env, plain = envs.make("gym:Taxi-v4"), DQNLearner.for_env(envs.make("gym:Taxi-v4", masks=False), network="linear")
    assert "legal" not in evaluate(env, make_tester(plain.cnn, 1, 1.0, 0, None), 1).protocol
    assert mask_of(env.reset()).shape == (1, 6)


@pytest.mark.parametrize("kind", [list, tuple])
def test_branches_of_unequal_sizes_may_each_have_a_mask(kind):
    assert jaxcade.masks.flat(kind([np.ones(3, np.int8), [0, 1]])).tolist() == [True, True, True, False, True]
    assert jaxcade.masks.flat(kind([1, 0])).tolist() == [True, False]
