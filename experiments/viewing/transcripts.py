"""Prints the games of an evaluation as transcripts."""

from collections import defaultdict
from collections.abc import Callable

import jax
import numpy as np

from jaxcade import texts
from jaxcade.envs.meanings import action_names
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout


class Transcripts:
    """This recorder prints each game as it ends, and passes the steps on to `also`."""

    def __init__(self, spec: EnvSpec, also: Callable[[Rollout], object] | None = None) -> None:
        if not texts.texts_in(spec.observation):
            raise ValueError(f"--transcripts is for games with text, and {spec.id or 'this one'} shows none")
        self._spec, self._names, self._also, self._games = spec, action_names(spec), also, 0
        self._lines: dict[int, list[str]] = defaultdict(list)

    def __call__(self, rollout: Rollout) -> None:
        for at in zip(*np.nonzero(rollout.valid), strict=True):
            step, lines = jax.tree.map(lambda part, at=at: part[at], rollout), self._lines[at[1]]
            paid = f"   [reward {step.reward:g}]" * bool(step.reward)
            lines += [*_shown(step.observation), f"> {self._said(step.action)}{paid}"]
            if step.terminated or step.truncated:
                self._games += 1
                game = "\n".join([f"--- Game {self._games}", *self._lines.pop(at[1]), *_shown(step.successor), ""])
                print("".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in game))
        if self._also:
            self._also(rollout)

    def _said(self, action: np.ndarray) -> str:
        if not (controls := self._spec.controls):
            return self._names[action]
        return texts.decode(action)[0] if controls.text else " ".join(f"{each:.3g}" for each in action)


def _shown(observation: Observation) -> list[str]:
    parts = texts.texts_in(observation)
    return [f"{name}: " * (len(parts) > 1) + texts.decode(part)[0] for name, part in parts.items()]
