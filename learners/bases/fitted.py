"""The construction of learners that have no legacy signature, and are built from an environment's description."""

from typing import Any, Self

import numpy as np

from jaxcade.envs import Environment
from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers.random_streams import new_stream
from jaxcade.learners.bases.fitting import network_for
from jaxcade.networks.model import File


class FittedLearner:
    """
    Args:
        environment: The `env.spec` of what it will play.
        load: Weights to start from. They decide the architecture.
        random_state: Seeds everything. Seeded from NumPy's global generator if None.
        settings: The `fast` preset if None.
    """

    settings_class: Any
    network_class: Any

    def __init__(
        self,
        environment: EnvSpec,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: Any = None,
    ) -> None:
        if not isinstance(environment, EnvSpec):
            raise TypeError(f"environment must be an `env.spec`, not {type(environment).__name__}; or use `for_env`")
        if settings is None:
            settings = self.settings_class.preset("fast", environment)
        self._rng = random_state or new_stream()
        self._fit_network(environment, load, settings)
        self._set_up(environment)

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """A learner that is fitted to `env`. Any setting may be changed by name."""
        settings = cls.settings_class.preset(preset, env.spec, **changes)
        return cls(env.spec, load, np.random.RandomState(seed), settings=settings)

    def _fit_network(self, environment: EnvSpec, load: File | None, settings: Any) -> None:
        """Sets `cnn`, and `settings` with its architecture."""
        self.settings_class.check_kind(settings)
        self.cnn = network_for(environment, self.network_class, load, settings, self._rng)
        self.settings = settings.replace(**self.cnn.settings.architecture(), frame_stack=self.cnn.frame_stack)

    def _set_up(self, environment: EnvSpec) -> None:
        """Builds the rest, once there are `cnn` and `settings`."""
