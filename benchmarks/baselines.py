"""What an environment gives for no skill: the random policy's score, and each constant action's."""

import argparse

import numpy as np

from jaxcade import envs
from jaxcade.experiments.run.config import EVAL_EPSILON
from jaxcade.handlers import evaluate
from jaxcade.masks import FORBIDDEN, mask_of, nth_legal


class Unskilled:
    """Takes its `favourite` action, or else a random legal one."""

    def __init__(self, favourite: int | None = None) -> None:
        self._favourite, self._rng = favourite, np.random.default_rng(0)

    def prepare(self, spec: envs.EnvSpec, num_envs: int) -> None:
        self._spec = spec

    def act(self, memory: None, observation: object, first: np.ndarray) -> tuple[np.ndarray, None]:
        count, masks = len(first), mask_of(observation)
        if controls := self._spec.controls:
            picks = self._rng.integers(controls.choices or 1, size=(count, len(controls.choices)))
            return np.hstack([picks, self._rng.uniform(-1, 1, (count, len(controls.bounded)))]), None
        outputs = np.zeros((count, len(self._spec.actions))) if masks is None else FORBIDDEN * (masks == 0)
        guesses = nth_legal(outputs, self._rng.random(count))
        if self._favourite is None:
            return guesses, None
        strays = (self._rng.random(count) < EVAL_EPSILON) | (outputs[:, self._favourite] < 0)
        return np.where(strays, guesses, self._favourite), None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--env-arg", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--only-random", action="store_true")
    options = parser.parse_args()
    with envs.make(options.env, min(options.episodes, 16), env_args=options.env_arg, masks=True) as env:
        print(env.spec.protocol)
        for favourite in None, *range(0 if options.only_random else len(env.spec.actions)):
            name = "random" if favourite is None else f"action {favourite}"
            print(f"{name}: {evaluate(env, Unskilled(favourite), options.episodes)}", flush=True)


if __name__ == "__main__":
    main()
