"""The interface that loops drive."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from jaxcade.envs.shaping import Shaping
from jaxcade.envs.spec import EnvSpec, Observation

if TYPE_CHECKING:
    from jaxcade.envs.gym.goals import Goals
    from jaxcade.envs.observations.spaces import Observer

NO_INFO_YET = "step the environment before reading the info of its last step"


class Step(NamedTuple):
    """A step reports what one action in each of N environments led to."""

    observation: Observation
    """This is what to act on next: where a game just ended, the first frame of the next (or see `valid`)."""
    reward: np.ndarray
    """The reward is in the game's raw points."""
    terminated: np.ndarray
    truncated: np.ndarray
    successor: Observation
    """The successor is the frame that the action led to: where a game just ended, its true last one."""
    life_lost: np.ndarray
    valid: np.ndarray
    """This flag is false for the filler step in which Gymnasium's next-step mode restarts a game."""

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated


class Closing(ABC):
    """This base class closes an object at the end of a `with` block."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Environment(Closing):
    """An environment is N copies of a game that hand over single frames and restart by themselves."""

    spec: EnvSpec
    num_envs: int
    resets = 0
    """This count of resets lets a loop notice that someone else has restarted its games."""
    recipe: Callable[..., "Environment"] | None = None
    """The recipe builds another such environment from a `seed`, in any process.

    It is None if the environment wraps an object that was handed in.
    """
    shaping = Shaping()
    """The shaping is what loops do to the rewards that they give a learner."""
    observer: "Observer | None" = None
    """The observer turns the game's own observations into frames and vectors. Atari and the arena need none."""
    helper_processes = 0
    """This many other processes step the environment's copies."""
    time_limit: int | None = None
    """The time limit is the most steps in a game, where the environment says."""
    final_infos: Mapping[int, dict[str, float]] = MappingProxyType({})
    """This maps each copy whose game the last step ended to the numbers in that step's `info`."""
    trace: Any = None
    """This holds the last step's trace for each copy, if a JAX environment keeps one."""
    wants_values = False
    """This is true if levels are ranked by the learner's errors, so that `note_values` must come before each step."""

    @functools.cached_property
    def groups(self) -> list["Environment"]:
        """Returns the copies in order, as environments that may be stepped apart."""
        return [self]

    def reset(self) -> Observation:
        """Starts a new game in every copy. The seed counts once, so each call gives other games."""
        self.resets += 1
        return self.start_games()

    @abstractmethod
    def start_games(self) -> Observation:
        """Starts a new game in every copy and returns the first observations, which is the work of `reset`."""

    def start_in_groups(self, size: int, branch: int) -> Observation:
        """Starts new games, of which each `size` in a row begin alike wherever a seed decides that.

        Another `branch` gives other games.
        """
        return self.start_games()

    @abstractmethod
    def send(self, actions: np.ndarray) -> None:
        """Starts a step with an index or a vector for each copy.

        The games may run in the background until `receive`.
        """

    @abstractmethod
    def receive(self) -> Step: ...

    def step(self, actions: np.ndarray) -> Step:
        self.send(actions)
        return self.receive()

    @abstractmethod
    def render(self) -> np.ndarray:
        """Returns the first copy as a person would see it, as (H, W, 3) uint8. It needs `make(..., render=True)`."""

    def render_ending(self) -> np.ndarray | None:
        """Returns the last picture of the game that the first copy has just ended, if that can still be had."""
        return None

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        """Returns the raw scores of the games that the last step ended, given each copy's summed rewards."""
        return totals

    def scores_so_far(self, totals: np.ndarray) -> np.ndarray:
        """Returns the raw scores of the games that are going on, given each copy's summed rewards."""
        return totals

    def note_values(self, values: np.ndarray, discount: float) -> None:
        """Records the learner's value of each copy's present state."""
        raise NotImplementedError

    def info(self, key: str) -> np.ndarray:
        """Returns each copy's entry for a key in the last step's `info`."""
        raise ValueError(f"only Gymnasium's and JAX environments have an info to read {key!r} from")

    def open_goals(self) -> "Goals":
        """Returns the game's own rules for goals, where `spec.has_goals`."""
        raise ValueError("hindsight needs a Gymnasium environment as `envs.make` gives it; set hindsight_goals to 0")

    def use_masks(self, wanted: bool) -> None:
        """Puts any legal-action masks into the observations, or takes them out. The games must then be reset."""

    def observe_by(self, observer: "Observer") -> None:
        """Changes the `observer`, and with it the `spec`. The games must then be reset."""
        raise NotImplementedError

    def read_like(self, known: EnvSpec) -> None:
        """Reads observations as they were read for some weights or a dataset, where that fits.

        It also takes their statistics, unless its own have seen more.
        """
        if own := self.observer:
            other = own.like(known, own.space, own.is_jax)
            if other and other.rules != own.rules:
                self.observe_by(other)
            if other and bool(known.masks) != bool(self.spec.masks):
                self.use_masks(bool(known.masks))
        if (better := self.spec.with_statistics_of(known)).statistics != self.spec.statistics:
            self.take_statistics(better)

    def take_statistics(self, known: EnvSpec, frozen: bool = False) -> None:
        """Scales observations by the statistics in `known`, as far as it keeps any of their kind."""
        if known.normalization and self.spec.normalization:
            self.normalize_by(known.normalization, frozen)
        if known.wrapper_statistics:
            self.teach_wrappers(known.wrapper_statistics, frozen)

    def normalize_by(self, normalization: dict[str, Any], frozen: bool = False) -> None:
        """Adopts these statistics for the running normalisation that `normalize` turns on."""

    def teach_wrappers(self, statistics: dict[str, str], frozen: bool) -> None:
        """Gives the wrappers of every copy what those of one have learned."""

    @contextmanager
    def frozen(self, known: EnvSpec) -> Iterator[None]:
        """Scales observations by the statistics in `known` within the block, without updating them, for evaluation."""
        before = self.spec
        self.take_statistics(replace(before, **known.statistics), frozen=True)
        try:
            yield
        finally:
            self.take_statistics(replace(known, **before.statistics))

    def get_state(self) -> dict[str, Any] | None:
        """Returns all that `set_state` needs, or None where games cannot be saved and must restart instead."""
        return None

    def set_state(self, state: dict[str, Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot restore its games")

    def reseed(self, branch: int) -> None:
        """Makes the next `reset` start games that depend on the seed and `branch`. Branch 0 is the seed's own.

        Where games cannot be saved, this keeps a resumed run from playing its first games again.
        """


def copy_seeds(seed: int, count: int, branch: int = 0) -> np.ndarray:
    """Returns a seed for each copy. They are hashed, as consecutive ones would give runs 0 and 1 nearly equal games."""
    sequence = np.random.SeedSequence(seed, spawn_key=(branch,) if branch else ())
    return (sequence.generate_state(count) >> 1).astype(np.int32)


def checked_actions(env: Environment, actions: np.ndarray) -> np.ndarray:
    if controls := env.spec.controls:
        actions = np.asarray(actions, np.float32)
        if not np.isfinite(actions).all():
            raise FloatingPointError("an action is NaN or infinite; lower learning_rate")
        if actions.shape != (env.num_envs, controls.size) or (controls.choices and not controls.allows(actions)):
            raise ValueError(f"expected {env.num_envs} vectors of {controls}: {actions}")
        return actions
    actions = np.asarray(actions, np.int32)
    # Unsigned, a negative index is too large.
    if actions.shape != (env.num_envs,) or actions.view(np.uint32).max() >= len(env.spec.actions):
        raise ValueError(f"expected {env.num_envs} action indices below {len(env.spec.actions)}: {actions}")
    return actions
