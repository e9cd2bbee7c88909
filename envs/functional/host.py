"""A JAX environment with the face that host loops drive."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxcade.envs import checks
from jaxcade.envs.base import NO_INFO_YET, Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.functional.fitting import innermost
from jaxcade.envs.functional.games import Arrays, Games
from jaxcade.envs.functional.learning_wrappers import lasting_arrays, may_learn
from jaxcade.envs.functional.observations import Statistics
from jaxcade.envs.infos import numbers_by_row
from jaxcade.envs.observations.own_spaces import OwnSpaces
from jaxcade.envs.observations.screens import picture_of
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.observations.wrapper_statistics import changed, decoded, encoded
from jaxcade.envs.spec import EnvSpec, Observation


class JaxEnvironment(Environment):
    """This environment lets host loops drive JAX games. The compiled loop steps `games` itself, from `state`."""

    _is_frozen = False

    def __init__(self, games: Games, spec: EnvSpec, seed: int) -> None:
        self.name = spec.id or type(innermost(games.env)).__name__
        self.spec, self.num_envs, self._seed = spec if spec.id else replace(spec, name=self.name), games.num_envs, seed
        self.time_limit = games.time_limit
        self._steps = self._starts = 0
        self._numbers: dict[str, Any] = {}
        self._play(games)

    def observe_by(self, observer: Observer) -> None:
        self._play(self.games.observed_by(observer, self.games.masks))

    def use_masks(self, wanted: bool) -> None:
        if self.games.offers_masks and wanted != self.games.masks:
            self._play(self.games.observed_by(self.observer, wanted))

    def _play(self, games: Games) -> None:
        self.games, self.observer, self.wants_values = games, games.observer, games.wants_values
        self._values: tuple[np.ndarray, float] | None = None
        self._state: Arrays | None = None
        self._latest: Observation | None = None
        if observer := games.observer:
            own = OwnSpaces(observer.space, games.action_space, is_jax=True)
            actions: Any = {"actions": games.actions.codes, "controls": games.actions.controls}
            self.spec = replace(self.spec, spaces=own.to_json(), layout=observer.layout, **actions)
        self.spec = replace(self.spec, observation=games.observation, masks="its action_mask" * games.masks)
        self._lasting: dict[str, int] = {}
        if games.normalizes or may_learn(games.env):
            self.start_games()
        self._lasting = lasting_arrays(games, self.state) if may_learn(games.env) else {}
        self._as_built, self.keeps_statistics = self._of_first_copy(), games.normalizes or bool(self._lasting)

    @property
    def state(self) -> Arrays:
        if self._state is None:
            raise RuntimeError("reset the environment before its first step")
        return self._state

    @state.setter
    def state(self, state: Arrays) -> None:
        self._state = state
        if self.games.normalizes:
            self.spec = replace(self.spec, normalization=jax.device_get(self.games.unpack(state).own).description())
        if self._lasting and not self._is_frozen:
            learned = changed(self._of_first_copy(), self._as_built)
            self.spec = replace(self.spec, wrapper_statistics=encoded(learned) or None)

    def start_games(self) -> Observation:
        key = copy_seeds(self._seed, 2, self._starts).astype(np.uint32)
        self._starts += 1
        self.state, observation = self.games.init(key) if self._state is None else self.games.reset(self._state, key)
        self._latest = jax.tree.map(np.asarray, observation)
        self._check(np.zeros(1), self._latest, self._latest, np.True_)
        return self._latest

    def start_in_groups(self, size: int, branch: int) -> Observation:
        key = copy_seeds(self._seed, 2, branch).astype(np.uint32)
        self.state, observation = self.games.reset(self.state, key, group_size=size)
        self._latest = jax.tree.map(np.asarray, observation)
        return self._latest

    def note_values(self, values: np.ndarray, discount: float) -> None:
        self._values = values, discount

    def send(self, actions: np.ndarray) -> None:
        values, self._values = self._values, None
        self._next_state, self._step, self._endings = self.games.step(
            self.state, checked_actions(self, actions), values
        )

    def receive(self) -> Step:
        step = jax.tree.map(np.asarray, self._step)
        self.trace, self._numbers = self._endings.trace, self._endings.numbers
        self.final_infos = dict(numbers_by_row(self._endings.numbers, step.ended.nonzero()[0]))
        self._steps += 1
        self._check(step.reward, step.observation, step.successor, step.terminated)
        self.state, self._latest = self._next_state, step.observation
        return step

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return np.asarray(self._endings.score, float) if self.games.has_points else totals

    def info(self, key: str) -> np.ndarray:
        self.check_reports(key)
        if key not in self._numbers:
            raise RuntimeError(NO_INFO_YET)
        return np.asarray(self._numbers[key])

    def check_reports(self, *keys: str) -> None:
        if missing := [key for key in keys if key not in self.games.number_names]:
            raise ValueError(f"{self.name} reports no number {missing[0]!r}, only {list(self.games.number_names)}")

    def _check(self, rewards: np.ndarray, observation: Observation, successor: Observation, terminal: Any) -> None:
        try:
            if observer := self.observer:
                checks.check_finite(observation)
                checks.check_finite(successor)
                if (observer.has_strays(observation) | (observer.has_strays(successor) & ~terminal)).any():
                    raise checks.BrokenEnvironment(checks.STRAY)
            checks.check_rewards(rewards)
        except checks.BrokenEnvironment as error:
            raise error.at(self.name, self._steps, error) from None

    def render(self) -> np.ndarray:
        """Returns the environment's own picture, or else the image that the agent sees."""
        picture = self.games.render(self.state)
        if picture is not None:
            return np.asarray(picture, np.uint8)
        if self._latest is None:
            raise RuntimeError("a restored environment has no observation to show yet; step it before rendering")
        return picture_of(self._latest, self.spec.id)

    def close(self) -> None:
        pass

    def normalize_by(self, normalization: dict[str, Any], frozen: bool = False) -> None:
        state = self.games.unpack(self.state)
        own = Statistics.described(normalization, state.own.mean).replace(frozen=np.bool_(frozen))
        self.state = self.games.pack(state.replace(own=own))

    def teach_wrappers(self, statistics: dict[str, str], frozen: bool) -> None:
        if self._lasting:
            self._state = state = list(self.state)
            for name in statistics.keys() & self._lasting.keys():
                old = state[self._lasting[name]]
                state[self._lasting[name]] = jax.numpy.full_like(old, decoded(statistics[name]))
            self.spec, self._is_frozen = replace(self.spec, wrapper_statistics=statistics), frozen

    def _of_first_copy(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(self.state[index])[0] for name, index in self._lasting.items()}

    # State

    def get_state(self) -> dict[str, Any]:
        arrays = jax.device_get({"games": self._state, "numbers": self._numbers})
        return arrays | {"starts": self._starts, "sprites": self.spec.sprites}

    def set_state(self, state: dict[str, Any]) -> None:
        self.spec.warn_of_other_sprites(state["sprites"])
        self._starts, self._state, self._latest = state["starts"], None, None
        self._numbers = state.get("numbers", {})
        if state["games"] is not None:
            self.state = jax.device_put(state["games"])
