"""The settings of a search itself. `--help` reads this, so it needs no JAX."""

from dataclasses import dataclass

from jaxcade.networks.validation import Settings, setting

MAX_TRIALS = 2_000


@dataclass(frozen=True, kw_only=True)
class TuneSettings(Settings):
    trials: int = setting(30, "Sets of settings to try, each for --steps steps.", low=1, high=MAX_TRIALS)
    ranges: str | None = setting(None, "A TOML file that changes the ranges which the learner brings.")
    final_seeds: int = setting(3, "Fresh seeds on which the winner and the defaults are compared.", low=1, high=100)
    prune: bool = setting(True, "Stop a trial that is behind most others. Default: yes.")
    cores_per_run: int | None = setting(None, "Cores for each trial. Default: 1, or more if there are few.", low=1)
