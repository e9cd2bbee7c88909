"""The share of a legacy script's time that is neither the emulator's nor a jitted call's."""

import argparse
import time
from types import SimpleNamespace

from timing import Stopwatch

from jaxcade.handlers import GameHandler
from jaxcade.learners import DQNLearner
from jaxcade.networks import policy


def play(game: GameHandler, agent: DQNLearner, frames: int) -> None:
    end = game.total_frame_count + frames
    while game.total_frame_count < end:
        game.run_one_game(agent, neg_reward=True, early_return=True)
        agent.game_over()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=4_000)
    options = parser.parse_args()
    game = GameHandler("breakout", False, 4, seed=0)
    agent = DQNLearner(4, len(game.get_legal_actions()))
    game.set_legal_actions(agent)
    play(game, agent, 600)  # past the warm-up, and compiled

    spent = Stopwatch()
    methods = {name: getattr(game.ale, name) for name in dir(game.ale) if not name.startswith("_")}
    console = game._game.ale = SimpleNamespace(**methods)  # ALE's own methods cannot be replaced
    for name in methods:
        spent.watch("the emulator", console, name)
    spent.watch("acting", policy, "outputs_of")
    spent.watch("the update", agent.algorithm_class, "update")
    frames, started = game.total_frame_count, time.perf_counter()
    play(game, agent, options.frames)
    seconds = time.perf_counter() - started
    print(f"{(game.total_frame_count - frames) / 4 / seconds:.0f} steps/s")
    for name, part in [*spent.most_common(), ("all else", seconds - spent.total())]:
        print(f"  {name:<13}{part / seconds:6.1%}")


if __name__ == "__main__":
    main()
