"""Between the arrays of a dataset and a learner's frames and actions, by the code that `predict` uses."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxcade import texts
from jaxcade.controls import in_words
from jaxcade.envs.interface import interface_for
from jaxcade.envs.observations.own_spaces import OwnSpaces
from jaxcade.envs.observations.spaces import leaves, map_leaves, pick
from jaxcade.envs.observations.text import Characters
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.loops.offline.metadata import Metadata
from jaxcade.handlers.loops.offline.minari_spaces import describe, frame_space, learners_space, outline, widest_box
from jaxcade.handlers.loops.offline.storage import Place, StoredGame
from jaxcade.handlers.rollout import Rollout
from jaxcade.handlers.scaling import Scaling
from jaxcade.masks import mask_of, with_mask, without_mask
from jaxcade.networks.types import Array

LIFE_LOST, LEGAL = ("infos", "life_lost"), ("infos", "legal")


class Reading:
    """A `Reading` turns a dataset's games into rollouts for the environment `spec`, without any scaling by `normalize`.

    It refuses an environment whose observations or actions are of another kind.
    """

    def __init__(self, metadata: Metadata, spec: EnvSpec) -> None:
        self._metadata, self._spec, recorded = metadata, spec, metadata.spec
        own = OwnSpaces.from_json(spec.spaces) if spec.spaces else None
        self._interface = interface_for(spec, 1) if own or spec.atari else None
        if not metadata.own_observations:
            self._observation_space = frame_space(recorded or spec)
            _check("observations", _frames_in_words(recorded or spec), _frames_in_words(spec))
        elif spec.atari and (shape := _picture_shape(metadata)):
            self._observation_space = widest_box(shape, np.uint8)
            self._observed(np.zeros((1, *shape), np.uint8))
        else:
            self._observation_space = own.observation if own else frame_space(spec)
            _check("observations", outline(metadata.observation_space), outline(describe(self._observation_space)))
        if recorded and not metadata.own_actions:
            self._action_space = learners_space(recorded)
            _check("actions", in_words(recorded.action_form), in_words(spec.action_form))
        else:
            self._action_space = own.action if own else learners_space(spec)
            _check("actions", outline(metadata.action_space), outline(describe(self._action_space)))
        self._scaling = Scaling(recorded) if recorded and not metadata.own_observations else None
        was = recorded and recorded.spaces
        has_other_bounds = recorded and was and spec.spaces and was["action"] != spec.spaces["action"]
        self._recorded_actions = interface_for(recorded, 1).actions if recorded and has_other_bounds else None

    def game(self, stored: StoredGame) -> Rollout:
        """Returns a stored game as a rollout of one environment."""
        length, is_ours = stored.length, bool(self._metadata.spec)
        seen = _read(stored, "observations", self._observation_space, length + 1)
        chosen = _read(stored, "actions", self._action_space, length)
        rewards, terminated, truncated = (stored.read((name,), (length,)) for name in _OUTCOMES)
        try:
            numbers = [part for part in jax.tree.leaves((rewards, seen, chosen)) if part.dtype.kind == "f"]
            if not all(np.isfinite(part).all() for part in numbers):
                raise ValueError("numbers that are NaN or infinite")
            frames, actions = self._observed(without_mask(seen)), self._actions(chosen)
        except ValueError as error:
            raise ValueError(f"{stored.name} has {error}") from error
        frames = with_mask(frames, self._masks(stored, seen))
        life_lost = stored.read(LIFE_LOST, (length + 1,))[1:] if is_ours else np.zeros(length)
        game = Rollout(
            observation=jax.tree.map(lambda part: part[:-1], frames),
            first=np.arange(length) == 0,
            action=actions,
            reward=rewards.astype(np.float32),
            terminated=terminated.astype(bool),
            truncated=truncated.astype(bool),
            successor=jax.tree.map(lambda part: part[1:], frames),
            life_lost=life_lost.astype(bool),
            valid=np.ones(length, bool),
        )
        game = jax.tree.map(lambda part: part[:, None], game)
        return self._scaling.undo(game) if self._scaling else game

    def _observed(self, batch: Any) -> Observation:
        if not (self._interface and self._metadata.own_observations):
            return batch
        reader = self._interface.reader
        reading = reader.read(batch, len(jax.tree.leaves(batch)[0]))
        return reader.on_host(reading)[:, -1] if reading.is_stack else reader.on_host(reading)

    def _actions(self, batch: Any) -> np.ndarray:
        spec = self._spec
        if self._metadata.own_actions and self._interface:
            return self._interface.actions.inverse(batch)
        if not (spec.controls.allows(batch) if spec.controls else np.isin(batch, range(len(spec.actions))).all()):
            raise ValueError(f"actions that are not {spec.controls or f'indices below {len(spec.actions)}'}")
        if spec.controls and self._recorded_actions and self._interface:
            return self._interface.actions.inverse(self._recorded_actions[batch])
        return batch.astype(spec.blank_action().dtype)

    def _masks(self, stored: StoredGame, seen: Any) -> np.ndarray | None:
        """Returns a game's action masks, if the environment has any.

        Where the games were recorded with no masks of this kind, every action counts as legal.
        """
        if not (part := mask_of(self._spec.observation)):
            return None
        shape, recorded = (stored.length + 1, *part.shape), self._metadata.spec
        if not (recorded and mask_of(recorded.observation) == part):
            return np.ones(shape, np.uint8)
        return stored.read(LEGAL, shape) if self._metadata.own_observations else mask_of(seen)


class Writing:
    """A `Writing` turns games, without any scaling by `normalize`, into the arrays of one of our datasets."""

    def __init__(self, metadata: Metadata) -> None:
        assert metadata.spec
        self._metadata, self._spec, self._scaling = metadata, metadata.spec, Scaling(metadata.spec)
        self._interface: Any = interface_for(self._spec, 1) if metadata.own_actions else None

    def arrays(self, game: Rollout) -> Iterator[tuple[Place, Array]]:
        """Yields each array of a game, with its place in the dataset.

        The game is a rollout with only the axis of time, and only the first of its observations.
        """
        game = game if self._metadata.own_observations else self._scaling.apply(game)
        frames = jax.tree.map(lambda *parts: np.concatenate(parts), game.observation, game.successor)
        if self._metadata.own_observations:
            observer = self._interface.reader.observer
            yield from _arrays("observations", observer.space, observer.inverse(without_mask(frames)))
            yield from [(LEGAL, mask_of(frames))] * bool(self._spec.masks)
        else:
            yield from _arrays("observations", frame_space(self._spec), frames)
        if self._metadata.own_actions:
            yield from _arrays("actions", self._interface.actions.space, self._interface.actions[game.action])
        else:
            yield ("actions",), game.action.astype(learners_space(self._spec).dtype)
        is_last, has_ended = np.arange(len(game.reward)) == len(game.reward) - 1, bool(game.terminated[-1])
        outcomes = game.reward.astype(np.float64), is_last & has_ended, is_last & (not has_ended)
        yield from (((name,), column) for name, column in zip(_OUTCOMES, outcomes, strict=True))
        yield LIFE_LOST, np.append(False, game.life_lost)


_OUTCOMES = "rewards", "terminations", "truncations"


def _place(column: str, space: spaces.Space, path: tuple[Any, ...]) -> Place:
    """Returns the place in a dataset of one part of a space. A dict's keys are stored as text."""
    keys = []
    for key in path:
        keys.append(key if isinstance(space, spaces.Tuple) else str(key))
        space = space[key]  # type: ignore[index]
    return column, *keys


def _read(stored: StoredGame, column: str, space: spaces.Space, rows: int) -> Any:
    def part(path: tuple[Any, ...], leaf: Any) -> np.ndarray:
        place = _place(column, space, path)
        if isinstance(leaf, Characters):
            return leaf.encoded(stored.read_texts(place, rows))
        return stored.read(place, (rows, *leaf.shape))

    return map_leaves(part, space)


def _arrays(column: str, space: spaces.Space, batch: Any) -> list[tuple[Place, Array]]:
    def stored(part: Array, leaf: Any) -> Array:
        strings = texts.decode(part) if isinstance(leaf, Characters) else part
        return np.array(strings, object) if isinstance(leaf, Characters | spaces.Text) else part

    return [(_place(column, space, path), stored(pick(batch, path), leaf)) for path, leaf in leaves(space)]


def _picture_shape(metadata: Metadata) -> tuple[int, ...]:
    return tuple(shape) if len(shape := metadata.observation_space.get("shape", ())) > 1 else ()


def _frames_in_words(spec: EnvSpec) -> dict[str, str]:
    """Describes the shape of each part of a frame, without its type, as `normalize` makes all of them floats."""
    seen = without_mask(spec.observation)
    parts = seen if isinstance(seen, dict) else {"": seen}
    return {name: f"the shape {part.shape}" for name, part in parts.items()}


def _check(what: str, stored: Any, needed: Any) -> None:
    def spelled(words: Any) -> str:
        return (
            words if isinstance(words, str) else " and ".join(f"{name} {words[name]}".strip() for name in sorted(words))
        )

    if stored != needed:
        raise ValueError(f"{what} of {spelled(stored)}, and the environment has {spelled(needed)}")
