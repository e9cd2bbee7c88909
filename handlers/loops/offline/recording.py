"""A folder of recorded games in Minari's layout."""

import os
from collections.abc import Iterator
from pathlib import Path

from jaxcade.envs.spec import AtariProtocol, EnvSpec
from jaxcade.handlers.loops.offline.conversion import Reading
from jaxcade.handlers.loops.offline.metadata import Metadata
from jaxcade.handlers.loops.offline.storage import stored_games
from jaxcade.handlers.rollout import Rollout

DATA, METADATA = "data", "metadata.json"
_CONSOLE_WIDTH = 160


class Recording:
    def __init__(self, folder: str | os.PathLike) -> None:
        self.path = Path(os.path.expanduser(folder))
        self._data = self.path if (self.path / METADATA).is_file() else self.path / DATA
        if not (self._data / METADATA).is_file():
            raise FileNotFoundError(
                f"{self.path} is not a dataset: it holds no {DATA}/{METADATA}. `eval --record` and `play --record` "
                "write one."
            )
        self.metadata = Metadata.read(self._data / METADATA)
        self.spec = self.metadata.spec
        """The spec describes the recorded environment, and is None for another program's dataset."""
        with stored_games(self._data, self.metadata.data_format) as games:
            self.lengths = [game.length for game in games]
            """This lists the number of steps of each game."""

    @property
    def atari(self) -> AtariProtocol | None:
        """Returns how an Atari game must be shown to look like these games, or None if they are not Atari's.

        Gymnasium shows only a step's last picture.
        """
        if self.spec:
            return self.spec.atari
        shows_pictures = self.metadata.observation_space.get("shape", [])[1:2] == [_CONSOLE_WIDTH]
        return AtariProtocol(screen="unpooled") if shows_pictures else None

    def check_fit(self, spec: EnvSpec) -> None:
        """Refuses an environment whose observations or actions are of another kind."""
        self._reading(spec)

    def games(self, spec: EnvSpec | None = None) -> Iterator[Rollout]:
        """Yields each game as a rollout for the environment `spec`, or else for its own. They are never normalised."""
        if not (spec := spec or self.spec):
            raise ValueError(f"{self.path} is another program's dataset, so its games need an environment's spec")
        reading = self._reading(spec)
        with stored_games(self._data, self.metadata.data_format) as games:
            for game, length in zip(games, self.lengths, strict=False):  # a recorder may have added more
                if length:
                    yield reading.game(game)

    def _reading(self, spec: EnvSpec) -> Reading:
        if spec.atari and self.atari and spec.atari.screen != self.atari.screen:
            raise ValueError(
                f"{self.path} holds the {self.atari.screen} screen, and not the {spec.atari.screen} one; "
                f'make the environment with protocol=AtariProtocol(screen="{self.atari.screen}")'
            )
        try:
            return Reading(self.metadata, spec)
        except ValueError as error:
            advice = spec.advice_on_layout(self.spec) if self.spec else ""
            raise ValueError(f"{self.path} holds {error}{advice}") from error
