"""What holds for every learner, as they share one shell."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import CompiledLoop, HostLoop
from jaxcade.learners import (
    AsyncTargetLearner,
    DQNLearner,
    DQNTester,
    NoveltyLearner,
    PolicyTester,
    PPOLearner,
    evolvedLearner,
)
from jaxcade.networks import CNN, CNNSettings
from tests import jax_toys
from tests.every_learner import ONLINE
from tests.toys import Catch, Counter, Sampler


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "loop"), [*((name, HostLoop) for name in ONLINE), ("a3c", CompiledLoop)])
@pytest.mark.brief
def test_hundreds_of_environments_get_to_move_before_the_inputs_are_fitted(algorithm, loop):
    env = envs.make(jax_toys.Counter(length=100), 256)  # its third number counts the steps
    has_replay = "update_period_steps" in learner_class(algorithm).settings_class.declared()
    rare = {"update_period_steps": 4_096} if has_replay else {}
    learner = learner_class(algorithm).for_env(env, network="linear", **rare)
    list(loop(env, learner).run(256 * 70))
    assert not learner.cnn.needs_calibration and 4 / learner.cnn.get_variables()["inputs"]["gain0"][2] >= 62


@pytest.mark.brief
def test_two_seeds_share_no_noise():
    def loss(seed):
        cnn = CNN((None, 1, 2), 2, settings=CNNSettings(network="linear", noisy=True, input_scaling="none"), seed=seed)
        cnn.set_parameters([np.ones_like(each) for each in cnn.get_parameters()])
        return cnn.train(np.ones((1, 1, 2)), [0], [0], np.ones((1, 1, 2)), [True])

    assert loss(0) == loss(0) != loss(1)


@pytest.mark.parametrize("kind", [DQNLearner, PPOLearner])
@pytest.mark.brief
def test_a_tester_acts_on_an_observation_that_it_is_handed(kind):
    def actions(handed):
        tester = (DQNTester if kind is DQNLearner else PolicyTester)(1, 3, learner.cnn, 0, seed=0)
        tester.set_legal_actions([0, 1, 2])
        chosen = []
        for frame in frames:
            if not handed:
                tester.frames_processed([frame], 0, 0)
            chosen.append(tester.get_game_action(frame if handed else None))
        return chosen, getattr(tester, "q_vals", None) or tester.latest_outputs

    learner = kind.for_env(envs.make(Catch), network="mlp", hidden_units=8)
    frames = np.random.randint(256, size=(6, 7, 7), dtype=np.uint8)[[0, 1, 2, 3, 3, 4, 5]]
    np.testing.assert_equal(actions(handed=True), actions(handed=False))


def test_an_observation_that_cannot_be_acted_on_is_refused():
    learner = DQNLearner.for_env(envs.make(Counter), hidden_units=8)
    with pytest.raises(ValueError, match=r"jaxcade\.load"):
        learner.get_game_action(np.zeros(7))
    learner.get_game_action(np.zeros(3))
    with pytest.raises(ValueError, match="through frames_processed"):
        learner.get_game_action(np.ones(3))
    evolved = evolvedLearner(lambda frame: frame)
    evolved.set_legal_actions([4, 5])
    evolved.action_handler.curr_rand_val = 0
    assert [evolved.get_game_action(frame) for frame in np.eye(2)] == [4, 5]


@pytest.mark.parametrize("algorithm", ["dqn", "ppo", "a3c", "evolve", "iql"])
@pytest.mark.brief
def test_weights_for_other_actions_keep_their_body_and_get_a_new_head(algorithm, tmp_path, caplog):
    def game(actions):
        return envs.make(Sampler(gymnasium.spaces.Box(0, 1, (3,)), gymnasium.spaces.Discrete(actions)))

    kind = learner_class(algorithm)
    old = kind.for_env(game(2), hidden_units=8)
    old.save(tmp_path / "weights.safetensors")
    new = kind.for_env(game(5), load=tmp_path, seed=1)  # a folder stands for its weights
    before, after = (jax.device_get(each.cnn.get_variables()["params"]) for each in (old, new))
    np.testing.assert_equal(after["dense0"], before["dense0"])
    assert new.cnn.outputNum == 5 and "a new head starts" in caplog.text


def test_a_pretrained_name_loads_wherever_weights_do():
    assert DQNTester(4, 6, "pretrained:pong").protocol.sticky == 0
    assert CNN.from_file("pretrained:breakout").outputNum == 4
    assert PolicyTester(1, 9, "pretrained:arena").cnn.settings.torso == "plain-lstm"


@pytest.mark.parametrize("kind", [DQNLearner, NoveltyLearner, AsyncTargetLearner, PPOLearner])
def test_the_host_loop_plays_by_a_subclasss_own_parts(kind):
    def always_right(outputs, step, key):
        return jnp.ones(len(outputs), int)

    class Stubborn(kind):
        def parts(self):
            return super().parts() | {"exploration": always_right}

    env = envs.make("gym:CartPole-v1", 8)
    learner = Stubborn.for_env(env, hidden_units=4)
    actions, _ = learner.act(learner.prepare(env.spec, 8), env.reset(), np.ones(8, bool))
    assert actions.tolist() == [1] * 8
