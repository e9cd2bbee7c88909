"""A stand-in with the interface of Isaac Lab, or of ManiSkill, on real PyTorch. `make test-sb3` installs that."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import jaxcade
from jaxcade import envs

torch = pytest.importorskip("torch", reason="needs PyTorch")


class Slider(gymnasium.Env):
    """Push a point to 0. It keeps writing into the same tensors, and restarts a copy in the step that ends it."""

    device, max_episode_length = "cpu", 5
    single_action_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, num_envs=16, reports_endings=False):
        self.num_envs, self.reports_endings = num_envs, reports_endings
        self.single_observation_space = spaces.Dict(dict.fromkeys(("policy", "critic"), self.single_action_space))
        self.place, self.steps, self.reward = torch.zeros(num_envs, 1), torch.zeros(num_envs), torch.zeros(num_envs)

    def reset(self, *, seed=None, options=None):
        self.generator = torch.Generator().manual_seed(seed or 0)
        self._restart(self.steps >= 0)
        return {"policy": self.place, "critic": self.place}, {}

    def step(self, action):
        assert isinstance(action, torch.Tensor) and action.dtype == torch.float32
        self.place += action
        self.steps += 1
        self.reward[:] = -self.place[:, 0].abs()
        terminated, truncated = self.place[:, 0].abs() > 20, self.steps >= self.max_episode_length
        last = {"final_observation": {"policy": self.place.clone()}, "final_info": {"success": self.reward > -1}}
        self._restart(terminated | truncated)
        return (
            {"policy": self.place, "critic": self.place},
            self.reward,
            terminated,
            truncated,
            last if self.reports_endings else {},
        )

    def _restart(self, ended):
        self.place[ended] = 4 * torch.rand(self.num_envs, 1, generator=self.generator)[ended] - 2
        self.steps[ended] = 0


@pytest.mark.parametrize("reports_endings", [False, True])
def test_a_cut_never_bootstraps_from_the_next_game_and_actions_have_no_bounds(reports_endings):
    env = envs.make(gymnasium.wrappers.OrderEnforcing(Slider(2, reports_endings)))
    start = env.reset()
    steps = [env.step(np.array([[3.0], [30.0]])) for _ in range(5)]
    assert env.time_limit == 5 and start.shape == (2, 1)
    assert [step.truncated[0] for step in steps] == [False] * 4 + [True] and all(step.terminated[1] for step in steps)
    assert [step.reward[0] for step in steps] == pytest.approx(-start[0] - [3, 6, 9, 12, 15])
    assert steps[-1].successor[0] == pytest.approx(start[0] + (15 if reports_endings else 12))
    assert abs(steps[-1].observation[0]) <= 2
    assert env.final_infos[0] == ({"is_success": 0} if reports_endings else {})


def test_a_vector_environment_of_arrays_may_have_a_device_too():
    vector = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="sync")
    vector.device = "cpu"
    (env := envs.make(vector)).reset()
    assert not all(env.step(np.zeros(2)).valid.all() for _ in range(30))  # it keeps its filler steps


def test_ppo_learns_there(tmp_path):
    run = jaxcade.train("ppo", Slider(64), steps=40_000, rollout_steps=16, out=tmp_path)
    assert jaxcade.evaluate(run, env=Slider(64), episodes=64).mean > -2  # standing still has -5
