"""The legacy way to play: one game on a `MinimalGameHandler`, through an asynchronous learner's frame buffer."""

from typing import Any

import jax
import numpy as np

from jaxcade.handlers import Rollout

_LEGACY_REWARDS = 0, 1


def play_episode(learner: Any, emulator: Any) -> None:
    """Plays one game, and learns every `async_update_step` steps and at game over.

    A game that the host ends is not reported.
    """
    if learner.cnn.needs_calibration:
        raise ValueError("workers cannot centre their input by themselves; use input_scaling='255', or AsyncLoop")
    emulator.reset()
    learner.loss_list.clear()
    learner.frame_buffer[:] = 0
    white = learner.cnn.white
    frame, score, length, is_over = _screen(emulator), 0.0, 0, False
    while not is_over and not learner.done:
        learner.starting_memory, steps = (learner.frame_buffer * white, None), list[Rollout]()
        while not is_over and len(steps) < learner.async_update_step:
            learner.add_state_to_buffer(frame)
            action = learner.get_game_action(learner.frame_buffer)
            points = emulator.step(action)
            successor, is_over = _screen(emulator), bool(emulator.get_game_over())
            index, reward = learner.action_handler.game_action_to_action_ind(action), np.clip(points, *_LEGACY_REWARDS)
            flags = {"first": not length, "terminated": is_over}
            steps.append(Rollout.of_one(frame * white, index, float(reward), successor * white, **flags))
            frame, score, length = successor, score + points, length + 1
        # Filler keeps the shapes fixed, so that a short last stretch needs no compilation of its own.
        filler = jax.tree.map(np.zeros_like, steps[0])
        learner.process_host_cmds()
        learner.learn(Rollout.join(steps + [filler] * (learner.async_update_step - len(steps))))
    if is_over:
        learner.send_stats(score, length * learner.skip_frame, learner.loss_list)


def _screen(emulator: Any) -> np.ndarray:
    return np.array(emulator.get_gamescreen(), np.float32) / 255
