"""The settings of an evaluation. `--help` reads this, so it needs no JAX."""

from dataclasses import dataclass

from jaxcade.envs.registry import MAX_ENVS
from jaxcade.experiments.run.config import EVAL_EPSILON, MAX_SEED
from jaxcade.networks.validation import Settings, setting


@dataclass(frozen=True, kw_only=True)
class EvalSettings(Settings):
    env: str | None = setting(None, "Where to play. Default: where the weights were trained.")
    env_args: tuple[str, ...] = setting((), "KEY=VALUE for the environment, beside those that the weights record.")
    wrappers: tuple[str, ...] = setting((), "MODULE:CLASS of a wrapper, in place of those that the weights record.")
    episodes: int | None = setting(None, "Games to play: 10, or 1,000 with several agents.", low=1)
    opponent: str | None = setting(
        None, "random, or weights, for the other seats of a game of several agents. Default: random, unless in a team."
    )
    num_envs: int | None = setting(None, "Games to play at once. Default: up to 16.", low=1, high=MAX_ENVS)
    seed: int = setting(0, "The same seed gives the same games.", low=0, high=MAX_SEED)
    sticky: float | None = setting(None, "Atari's sticky actions. Default: as in training.", low=0, high=0.99)
    player: str | None = setting(None, "The Unity player's executable, for animalai:PATH.")
    epsilon: float = setting(EVAL_EPSILON, "The chance of a random action.", low=0, high=1)
    greedy: bool | None = setting(
        None, "Take a policy's likeliest action. Default: sample a discrete one, except for bc, iql and sac."
    )
    video: str | None = setting(None, "Film the first game, to a .gif or an .mp4 file.")
    show_values: bool = setting(False, "Show each action's value or probability beside the game, in the video.")
    transcripts: bool = setting(False, "Print each game, if its observations have text.")
    record: str | None = setting(None, "Add the games to the dataset in this folder, for bc and iql.")
    trajectories: str | None = setting(
        None, "Write each step in arena:PATH to this .csv file, and draw the paths beside it."
    )
    in_order: bool = setting(False, "Play Animal-AI's arenas one after another, one game at a time.")
    network: str | None = setting(None, "MODULE:CLASS of your own Flax module, if the weights need one.")
    head: str | None = setting(None, "MODULE:NAME of your own head, if the weights need one.")
    torso: str | None = setting(None, "MODULE:CLASS of your own torso, if the weights need one.")
    model: str | None = setting(None, "Where the base of a language model is now, if it has moved.")
    flip_kernels: bool = setting(False, "These legacy weights were trained without cuDNN.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.show_values and not self.video:
            raise ValueError("show_values has no effect without --video")
        if self.record == "":
            raise ValueError("--record is empty; give it a folder")
