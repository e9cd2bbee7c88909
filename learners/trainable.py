"""What a run needs of any learner. `--help` reads this, so it needs no JAX."""

from typing import Protocol, Self

from jaxcade.envs.base import Environment
from jaxcade.networks.types import File, Part, Saved


class Trainable(Protocol):
    """This protocol is what `jaxcade train` needs of any learner.

    Each loop needs more: the host loop a `handlers.rollout.HostLearner`, and the offline one a
    `handlers.loops.offline.loop.OfflineLearner`. A class attribute `default_loop` may name the one to use.
    """

    settings_class: Part
    """The settings class declares the learner's flags."""
    settings: Part
    cnn: Part
    """Evaluation plays this network."""

    @classmethod
    def for_env(cls, env: Environment, preset: str, *, seed: int, load: File | None, **changes: object) -> Self: ...

    def finish_updates(self) -> None: ...

    def metrics(self) -> dict[str, float | None]: ...

    def save(self, file: File) -> None: ...

    def get_state(self) -> Saved: ...

    def set_state(self, state: Saved) -> None: ...
