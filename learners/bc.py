"""`BCLearner`: behavioural cloning, which does as the recorded player did."""

from collections.abc import Iterable
from typing import Any

from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers import DataSet, Rollout
from jaxcade.handlers.random_streams import stream_state
from jaxcade.handlers.recent_list import RecentFigures
from jaxcade.learners.bases.fitted import FittedLearner
from jaxcade.learners.bases.mixins import HasNetwork
from jaxcade.learners.offline_settings import BCSettings
from jaxcade.networks.algorithms.offline import CloningModel
from jaxcade.networks.algorithms.q_learning import Batch

_CALIBRATION_FRAMES = 4_000


class BCLearner(FittedLearner, HasNetwork):
    """Learns under `OfflineLoop`, and `PolicyTester` plays its `cnn`. A variant overrides `as_learned` or `sample`."""

    settings_class: Any = BCSettings
    network_class: Any = CloningModel
    default_loop = "offline"
    exp_handler: DataSet

    def _set_up(self, environment: EnvSpec) -> None:
        self._spec = environment
        self._figures = RecentFigures()

    def study(self, games: Iterable[Rollout], frames: int) -> None:
        """Takes in a dataset's games, which have that many frames in all."""
        bursts = self._spec.gives_bursts
        stack = 1 if bursts else self.cnn.frame_stack
        try:
            self.exp_handler = DataSet(0, 0, self._rng, frames, stack, frame=self._spec.blank(), bursts=bursts)
        except ValueError as error:
            raise ValueError(f"the dataset's {frames:,} frames do not fit in this machine's memory") from error
        for game in games:
            self.exp_handler.add_game(self.as_learned(game))
        if self.cnn.needs_calibration:
            self.cnn.calibrate(self.exp_handler.frames(_CALIBRATION_FRAMES))

    def as_learned(self, game: Rollout) -> Rollout:
        """What to keep of one recorded game."""
        return game

    def sample(self) -> Batch:
        return self.exp_handler.sample(self.settings.batch_size)

    def train_batch(self) -> int:
        """One update. Returns how many recorded steps it learned from."""
        batch = self.sample()
        state, figures = self.cnn.algorithm.update(self.cnn.train_state, batch)
        self.cnn.accept(state)
        self._figures.append({name: float(value) for name, value in figures.items()})
        return len(batch.actions)

    def finish_updates(self) -> None:
        """None is ever left running."""

    def metrics(self) -> dict[str, float | None]:
        """Means of the last 100 updates. `agreement` is how often the recorded action was the policy's likeliest."""
        return {"updates": self.cnn.updates, **self._figures.means()}

    def get_state(self) -> dict[str, Any]:
        """All but the dataset."""
        return {"cnn": self.cnn.get_state(), "rng": stream_state(self._rng), "figures": self._figures.get_state()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.cnn.set_state(state["cnn"])
        self._rng.set_state(state["rng"])
        self._figures = RecentFigures(state["figures"])
