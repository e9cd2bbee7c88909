"""JAXAtari's games, from pixels or from objects."""

import functools
import importlib
import logging
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional import sprites
from jaxcade.envs.functional.atari_rules import FrameSkip, NoopStarts, StickyActions
from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, raw, static, strongly_typed
from jaxcade.envs.functional.episodes import Truncation
from jaxcade.envs.functional.observations import ObservationWrapper
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.observations.screens import SCREENS
from jaxcade.envs.spec import AtariProtocol

_REMEDY = "To get JAXAtari's own, run: python -m jaxtari.install_sprites"
_LIVES = "lives", "player_lives", "lives_remaining", "remaining_lives"
"""These are the names under which the games' states keep their lives."""
_FRAME: Any = SCREENS["pooled"].shape


class Game(NamedTuple):
    name: str
    mods: tuple[str, ...]
    sprites: str
    """The sprites are `installed`, or the name of our plain shapes."""

    @classmethod
    def named(cls, text: str) -> "Game":
        """Finds a game and its mods by a name such as `pong` or `pong+lazy_enemy+no_fire`."""
        jaxtari = import_extra("jaxtari", "jaxatari")
        name, *mods = text.split("+")
        name = closest(jaxtari.core.GAME_ALIASES.get(name, name), jaxtari.list_available_games(), "JAXAtari game")
        is_plain = name in sprites.SHAPES and not Path(jaxtari.paths.get_base_sprite_dir(), name).is_dir()
        game = cls(name, (), sprites.NAME if is_plain else "installed")
        if not mods:
            return game
        if name not in jaxtari.core.MOD_MODULES:
            raise ValueError(f"JAXAtari has no mods for {name}")
        with game._finding_sprites():
            known = pkgutil.resolve_name(jaxtari.core.MOD_MODULES[name]).REGISTRY
        return game._replace(mods=tuple(closest(mod, known, f"mod of {name}") for mod in mods))

    def __str__(self) -> str:
        return "+".join([self.name, *self.mods])

    @functools.cache  # noqa: B019  # building one takes a second, and its compiled code goes with it
    def build(self, small: bool) -> Any:
        """Builds JAXAtari's game object, which draws grey frames if `small`.

        JAXAtari's `make` would ask questions, so we do its work.
        """
        from jaxtari import core, modification
        from jaxtari.environment import JaxEnvironment

        with self._finding_sprites(), jax.core.eval_context():  # it may be asked for while a picture is traced
            classes = vars(importlib.import_module(core.GAME_MODULES[self.name])).values()
            kind = next(each for each in classes if isinstance(each, type) and JaxEnvironment in each.__mro__[1:])
            game = kind()
            if self.mods:
                options = self.name, list(self.mods), False, game.consts, kind, core.MOD_MODULES
                game = modification.apply_modifications(*options)
            if small:
                modification.apply_native_downscaling(game, _FRAME, grayscale=True)
        return game

    @contextmanager
    def _finding_sprites(self) -> Iterator[None]:
        from jaxtari import paths

        storage = paths.get_storage_dir() if self.sprites == "installed" else _plain_storage(self.name)
        try:
            with mock.patch.object(paths, "get_storage_dir", lambda: storage):
                yield
        except FileNotFoundError as error:
            raise FileNotFoundError(f"JAXAtari's {self} needs sprites that are not installed. {_REMEDY}") from error


@functools.cache
def _plain_storage(name: str) -> Path:
    logging.getLogger(__name__).warning(f"{name} has no sprites installed, so it plays on plain shapes. {_REMEDY}")
    return sprites.plain_storage(name)


class Frames(JaxEnv):
    """This is the bare game. It shows its last two states, so that only the frames that are looked at get drawn."""

    game: Any = static()
    colour_twin: Callable[[], Any] = static()

    def init(self, key: Key) -> tuple[State, Info]:
        objects, state = strongly_typed(self.game.reset(raw(key)))
        return state, Info.of((state, state, _flat(objects)))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        objects, new, reward, is_over, _ = self.game.step(state, jnp.asarray(action, jnp.int32))
        new = strongly_typed(new, state)
        life_lost = jnp.any(lives_of(new) < lives_of(state))
        return new, Info.of(
            (state, new, _flat(objects)), jnp.reshape(reward, ()), jnp.reshape(is_over, ()), False, life_lost
        )

    @property
    def observation_space(self) -> spaces.Space:
        raise NotImplementedError("Pixels and Objects say what it shows")

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.game.action_space().n)

    def render(self, state: State) -> jax.Array:
        return self.colour_twin().render(state)


def lives_of(state: State) -> Any:
    """Returns the player's lives, which lie nearer the top of a state than any other's, or 0 if the game has none."""
    named = [
        (len(path), index, leaf)
        for index, (path, leaf) in enumerate(jax.tree.leaves_with_path(state))
        if jax.tree_util.keystr(path[-1:], simple=True) in _LIVES
    ]
    return min(named)[2] if named else 0


class Pixels(ObservationWrapper):
    """This wrapper shows the brighter of the last two pictures, as from the real console."""

    game: Any = static()

    def observe(self, obs: Any) -> jax.Array:
        pictures = jax.vmap(self.game.render)(jax.tree.map(lambda *both: jnp.stack(both), *obs[:2]))
        return pictures.max(0).reshape(_FRAME).astype(jnp.uint8)

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 255, _FRAME, np.uint8)


class Objects(ObservationWrapper):
    """This wrapper shows the objects' attributes as one vector, each scaled by the range that the game declares."""

    game: Any = static()

    def observe(self, obs: Any) -> jax.Array:
        low, span = _ranges(self.game)
        return (obs[2] - low) / span

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, _ranges(self.game)[0].shape, np.float32)  # objects do leave the screen


@functools.cache
def _ranges(game: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns each attribute's lowest value and its span, or 0 and 1 where the game declares no finite range."""
    with jax.core.eval_context():
        parts = jax.tree.leaves(game.observation_space())
        ends = [[np.broadcast_to(end, part.shape).ravel() for end in part.range()] for part in parts]
    low, high = np.hstack(ends, dtype=np.float32)
    is_known = np.isfinite(high - low) & (high > low)
    return np.where(is_known, low, 0), np.where(is_known, high - low, 1)


def _flat(objects: Any) -> jax.Array:
    return jnp.concatenate([jnp.ravel(part) for part in jax.tree.leaves(objects)], dtype=jnp.float32)


def jaxatari(game: Game, protocol: AtariProtocol) -> JaxEnv:
    """Builds one game under Atari's rules, which is seen as objects if that is the protocol's screen."""
    from_objects = protocol.screen == "objects"
    if not from_objects and protocol.screen != "pooled":
        raise ValueError(f"JAXAtari has no {protocol.screen} screen; play these weights on the real console")
    built = game.build(small=not from_objects)
    env: JaxEnv = Frames(built, functools.partial(game.build, small=False))
    env = NoopStarts(StickyActions(env, protocol.sticky) if protocol.sticky else env, protocol.noop_max)
    env = FrameSkip(Truncation(env, protocol.max_frames), protocol.frame_skip)
    return (Objects if from_objects else Pixels)(env, built)


def action_codes(game: Game, protocol: AtariProtocol) -> tuple[int, ...]:
    built = game.build(small=protocol.screen != "objects")
    return tuple(map(int, getattr(built, "ACTION_SET", range(built.action_space().n))))
