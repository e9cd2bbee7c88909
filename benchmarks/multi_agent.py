"""What the learners for several agents score, with no settings but a limit. Needs the `pgx` and `jaxmarl` extras.

Each score is of the last weights, in new games.
"""

import argparse
import tempfile
import time
from pathlib import Path

from board_players import LookAhead
from printing import header, row, with_margin

import jaxcade
from jaxcade import envs
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.handlers import play_matches
from jaxcade.learners import PolicyTester
from jaxcade.networks.files.loading import open_weights

GAMES = 2_000


def trained(folder: Path, algorithm: str, env: str, seed: int = 0, **limit: float):
    out, started = folder / f"{algorithm}-{env.partition(':')[2]}-{seed}", time.perf_counter()
    run = jaxcade.train(algorithm, env, seed=seed, out=out, **limit)
    cells = f"`{env}`", algorithm, seed, f"{run.step:,}", f"{time.perf_counter() - started:.0f}"
    return open_weights(out / "weights.safetensors"), cells


def scored(folder: Path, algorithm: str, env: str, seed: int = 0, **limit: float) -> None:
    cnn, cells = trained(folder, algorithm, env, seed, **limit)
    result = Scorer(cnn, env, 250, 1_000).score(cnn, GAMES, 0)
    if "exploitability" in result.info_means:
        row(*cells, f"exploitability **{result.info_means['exploitability']:.3f}**")
    else:
        row(*cells, with_margin(result.mean, result.interval))


def against(folder: Path, env: str, opponents: dict, **limit: float) -> None:
    cnn, cells = trained(folder, "league", env, **limit)
    games = envs.make(env, 250, seed=1_000)
    for name, opponent in opponents.items():
        outcomes = []
        for greedy in False, True:
            player = PolicyTester(1, cnn.action_form, cnn, greedy=greedy, seed=0)
            shares = play_matches(games, player, opponent, GAMES).info_means
            outcomes.append(f"{shares['win']:.1%} won, {shares['loss']:.1%} lost")
        row(*cells, name, *outcomes)


def spread(folder: Path) -> None:
    for algorithm in "ippo", "mappo":
        scored(folder, algorithm, "jaxmarl:MPE_simple_spread_v3", steps=5_000_000)


def listener(folder: Path) -> None:
    for seed in range(3):
        for algorithm in "ippo", "mappo":
            scored(folder, algorithm, "jaxmarl:MPE_simple_speaker_listener_v4", seed, steps=2_000_000)


def kuhn(folder: Path) -> None:
    for algorithm in "mmd", "psro":
        scored(folder, algorithm, "pgx:kuhn_poker", steps=20_000_000)


def leduc(folder: Path) -> None:
    scored(folder, "mmd", "pgx:leduc_holdem", steps=20_000_000)
    scored(folder, "psro", "pgx:leduc_holdem", steps=60_000_000)


def tic_tac_toe(folder: Path) -> None:
    against(
        folder, "pgx:tic_tac_toe", {"perfect": LookAhead(9, in_a_row=3)}, steps=5_000_000, annealing_steps=5_000_000
    )


def connect_four(folder: Path) -> None:
    opponents = {"random": RandomPlayer(0), "two moves ahead": LookAhead(2, 4), "four moves ahead": LookAhead(4, 4)}
    against(folder, "pgx:connect_four", opponents)


def main() -> None:
    studies = {each.__name__: each for each in (spread, listener, kuhn, leduc, tic_tac_toe, connect_four)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--keep", type=Path, help="A folder for the runs.")
    arguments = parser.parse_args()
    study = studies[arguments.study]
    outcomes = ("Opponent", "Sampled", "Likeliest moves") if study in (tic_tac_toe, connect_four) else ("Evaluation",)
    header("Game", "Learner", "Seed", "Steps", "Seconds", *outcomes)
    with tempfile.TemporaryDirectory() as folder:
        study(arguments.keep or Path(folder))


if __name__ == "__main__":
    main()
