"""The legacy way to play: one game on a `MinimalGameHandler`, through an asynchronous learner's frame buffer."""

from typing import Any

import jax
import numpy as np

from handlers import Rollout

_LEGACY_REWARDS = 0, 1


def play_episode(learner: Any, emulator: Any) -> None:
    """Learns every `async_update_step` steps and at game over. A game that the host ends is not reported."""
    emulator.reset()
    learner.loss_list.clear()
    learner.frame_buffer[:] = 0
    frame, score, length, is_over = _screen(emulator), 0.0, 0, False
    while not is_over and not learner.done:
        learner.starting_memory, steps = (learner.frame_buffer * 255, None), list[Rollout]()
        while not is_over and len(steps) < learner.async_update_step:
            learner.add_state_to_buffer(frame / 255)
            action = learner.get_game_action(learner.frame_buffer)
            points = emulator.step(action)
            successor, is_over = _screen(emulator), bool(emulator.get_game_over())
            index, reward = learner.action_handler.game_action_to_action_ind(action), np.clip(points, *_LEGACY_REWARDS)
            steps.append(Rollout.of_one(frame, index, float(reward), successor, first=not length, terminated=is_over))
            frame, score, length = successor, score + points, length + 1
        # Filler keeps the shapes fixed, so that a short last stretch needs no compilation of its own.
        filler = jax.tree.map(np.zeros_like, steps[0])
        learner.process_host_cmds()
        learner.learn(Rollout.join(steps + [filler] * (learner.async_update_step - len(steps))))
    if is_over:
        learner.send_stats(score, length * learner.skip_frame, learner.loss_list)


def _screen(emulator: Any) -> np.ndarray:
    return np.array(emulator.get_gamescreen(), np.float32)
