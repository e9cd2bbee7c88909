"""Vector environments that speak PyTorch tensors, as those of Isaac Lab and ManiSkill do."""

import sys
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from jaxcade.envs.observations.spaces import map_leaves, pick

_POLICY = "policy"
"""Isaac Lab puts what an agent may see under this key, beside what only a critic may."""


def with_arrays(env: Any) -> Any:
    """Returns an environment as it is, or in a `TensorVectorEnv` if it is a batch that resets to PyTorch tensors."""
    inner, torch = getattr(env, "unwrapped", None), sys.modules.get("torch")
    if not (torch and all(hasattr(inner, name) for name in ("num_envs", "device", "single_action_space"))):
        return env
    return TensorVectorEnv(env) if any(map(torch.is_tensor, jax.tree.leaves(env.reset()[0]))) else env


class TensorVectorEnv(VectorEnv):
    """This adapter gives such an environment NumPy arrays for a face. Its copies restart in the step that ends them.

    Where it does not report a game's last observation, the one before stands in, and never the next game's first.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._torch, inner = env, sys.modules["torch"], env.unwrapped
        seen = (
            env.get_wrapper_attr("single_observation_space")
            if hasattr(env, "get_wrapper_attr")
            else env.single_observation_space
        )
        self._group = (_POLICY,) if isinstance(seen, spaces.Dict) and _POLICY in seen.spaces else ()
        self.single_observation_space, self.single_action_space = pick(seen, self._group), inner.single_action_space
        self.num_envs, self.metadata = inner.num_envs, {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.max_episode_steps = getattr(inner, "max_episode_length", None)
        self.render_mode = getattr(env, "render_mode", None)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._latest = self._observed(self._env.reset(seed=seed)[0])
        return self._latest, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        def tensor(path: tuple[Any, ...], _: Any) -> Any:
            return self._torch.tensor(pick(actions, path), device=self._env.unwrapped.device)

        seen, *outcome, own = self._env.step(map_leaves(tensor, self.single_action_space))
        reward, terminated, truncated = map(_array, outcome)
        last = self._observed(own["final_observation"]) if "final_observation" in own else self._latest
        self._latest, infos = self._observed(seen), dict[str, Any]()
        if (ended := np.flatnonzero(terminated | truncated)).size:
            rows, success = list(iterate(self.observation_space, last)), own.get("final_info", own).get("success")
            for lane in ended.tolist():
                numbers = {} if success is None else {"is_success": bool(success[lane])}
                infos = self._add_info(infos, {"final_obs": rows[lane], "final_info": numbers}, lane)
        return self._latest, reward, terminated, truncated, infos

    def render(self) -> Any:
        picture = _array(self._env.render())
        return picture if picture.ndim > 3 else picture[None]

    def close_extras(self, **options: Any) -> None:
        self._env.close()

    def _observed(self, batch: Any) -> Any:
        return map_leaves(lambda path, _: _array(pick(batch, self._group + path)), self.single_observation_space)


def _array(tensor: Any) -> np.ndarray:
    """Returns a copy on the host, as these environments write their next step into the same tensors."""
    return np.array(tensor.detach().cpu().numpy() if hasattr(tensor, "detach") else tensor)
