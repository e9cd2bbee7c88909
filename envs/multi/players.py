"""Players as they sit at a game of several agents."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxcade import texts
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.masks import mask_of
from jaxcade.seats import WORLD, is_acting, is_first_turn, without_world
from jaxcade.trees import select_rows


class RandomPlayer:
    """This player takes each legal action equally often."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        self._controls = spec.controls
        self._sizes = spec.controls.choices if spec.controls else (len(spec.actions),)

    def act(self, memory: None, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, None]:
        if self._controls and (form := self._controls.text):
            lengths = self._rng.integers(form.min_length, form.max_length, len(first), endpoint=True)
            said = ("".join(self._rng.choice(list(form.characters), length)) for length in lengths)
            return texts.encode(said, form.max_length).astype(np.float32), None
        legal = mask_of(observation)
        draws = (1 + self._rng.random((len(first), sum(self._sizes)))) * (1 if legal is None else legal)
        picks = [branch.argmax(1) for branch in np.split(draws, np.cumsum(self._sizes, dtype=int), 1)[:-1]]
        if not self._controls:
            return picks[0].astype(np.int32), None
        numbers = self._rng.uniform(-1, 1, (len(first), len(self._controls.bounded)))
        return np.column_stack([*picks, numbers]).astype(np.float32), None


class Seated:
    """This adapter makes a player's memory follow its seat's own decisions.

    It shows the global state only to a player that knows one.
    """

    def __init__(self, player: Any) -> None:
        self.player = player
        self.knows_world = WORLD in getattr(getattr(player, "cnn", None), "inpShape", ())

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        return self.player.prepare(replace(spec, observation=self.view(spec.observation)), num_envs)

    def act(self, memory: Any, observation: Observation, rows: Any = True) -> tuple[np.ndarray, Any]:
        """Returns the player's actions and its memory, which changes only in those of the `rows` whose turn it is."""
        actions, after = self.player.act(memory, self.view(observation), is_first_turn(observation))
        return actions, select_rows(is_acting(observation) & rows, jax.device_get(after), memory)

    def view(self, observation: Any) -> Any:
        return observation if self.knows_world else without_world(observation)
