"""A Gymnasium wrapper that shows an Atari game as training does."""

from typing import Any

import gymnasium
import numpy as np

from jaxcade.envs.observations.screens import SCREENS, frames_of
from jaxcade.envs.spec import AtariProtocol


class AtariFrames(gymnasium.Wrapper):
    """This wrapper holds each action for `frame_skip` frames, and shows one grey 84x84 frame for them.

    That frame is the brighter of the last two. It wraps an Atari game that was made with `frameskip=1`.
    """

    def __init__(self, env: gymnasium.Env, frame_skip: int = AtariProtocol.frame_skip) -> None:
        super().__init__(env)
        if getattr(env.unwrapped, "_frameskip", None) != 1:
            raise ValueError('AtariFrames must see each frame, as from gymnasium.make("ALE/Pong-v5", frameskip=1)')
        self._console, self._frame_skip = env.unwrapped.ale, frame_skip  # type: ignore[attr-defined]
        self.observation_space = gymnasium.spaces.Box(0, 255, SCREENS["pooled"].shape, np.uint8)

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        _, info = self.env.reset(**options)
        return self._frame([self._console.getScreenGrayscale()]), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        points, pictures = 0.0, []
        for _ in range(self._frame_skip):
            _, reward, terminated, truncated, info = self.env.step(action)
            points += float(reward)
            pictures.append(self._console.getScreenGrayscale())
            if terminated or truncated:
                break
        return self._frame(pictures[-2:]), points, terminated, truncated, info

    def _frame(self, pictures: list[np.ndarray]) -> np.ndarray:
        return frames_of(np.stack([pictures[0], pictures[-1]]), "pooled", SCREENS["pooled"].shape)[0]
