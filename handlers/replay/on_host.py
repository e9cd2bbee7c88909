"""The replays whose store is in the host's memory. They have the methods of `Replay`, and no arrays in the state."""

from dataclasses import dataclass

from jaxcade.handlers.replay.dataset import DataSet
from jaxcade.handlers.replay.prioritized_dataset import PrioritizedDataSet
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Numeric


@dataclass(frozen=True)
class HostReplay:
    dataset: DataSet
    is_on_host = True

    def add(self, store: None, rollout: Rollout, now: ScheduledSettings) -> None:
        self.dataset.add_rollout(rollout)

    def sample(self, store: None, key: Key, now: ScheduledSettings) -> tuple[Batch, Numeric, Array | None]:
        return self.dataset.sample(now.batch_size, int(now.n_step), float(now.discount)), 1.0, None

    def prioritize(self, store: None, rows: Array, errors: Array, now: ScheduledSettings) -> None:
        pass


@dataclass(frozen=True)
class PrioritizedHostReplay(HostReplay):
    dataset: PrioritizedDataSet
    pending: list[tuple[Array, Array]]
    """Each update's errors and their slots wait here, as reading them would wait for the update."""

    def add(self, store: None, rollout: Rollout, now: ScheduledSettings) -> None:
        self.dataset.alpha = float(now.hyperparameters.get("priority_alpha", self.dataset.alpha))
        self.dataset.add_rollout(rollout)
        if now.estimates_priorities and rollout.extras is not None and rollout.extras.shape[:2] == rollout.action.shape:
            self.dataset.note_values(rollout, rollout.extras[-1])
            self.dataset.estimate_errors(int(now.n_step), float(now.discount), float(now.reward_unit))

    def sample(self, store: None, key: Key, now: ScheduledSettings) -> tuple[Batch, Numeric, Array | None]:
        window = int(now.n_step), float(now.discount)
        return self.dataset.sample_by_priority(now.batch_size, *window, float(now.priority_beta))

    def prioritize(self, store: None, rows: Array, errors: Array, now: ScheduledSettings) -> None:
        self.pending.append((errors, rows))
