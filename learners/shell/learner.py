"""`Learner`: the one shell that owns an algorithm and its state. `cnn` is a view of the weights in that state."""

import functools
from collections import deque
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import jax
import numpy as np
from flax import serialization

from jaxcade.envs import Environment
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.algorithm import RECENT_UPDATES, Algorithm
from jaxcade.handlers.compiled.chunk import Play
from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.random_streams import new_stream
from jaxcade.handlers.recent_list import RecentFigures
from jaxcade.handlers.rollout import Rollout
from jaxcade.learners.shell import version_1
from jaxcade.learners.shell.base import CALLBACKS
from jaxcade.learners.shell.fitting import frame_of, network_for
from jaxcade.learners.shell.player import Lane, Player
from jaxcade.masks import without_mask
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.calibration import Calibration
from jaxcade.networks.files.stored import stored_architecture, stored_environment
from jaxcade.networks.parts import is_users, name_of
from jaxcade.networks.types import Array, File, Part, Saved, Tree

_VIEWS = "cnn", "exp_handler", "action_handler"


class Learner(Player):
    """
    Args:
        environment: The `env.spec` of what it will play.
        load: Weights to start from. They decide the architecture.
        random_state: Seeds everything. Seeded from NumPy's global generator if None.
        settings: The `fast` preset if None.
    """

    settings_class: Any
    network_class: Any
    algorithm_class: type[Algorithm]
    overlaps = False
    """Whether the host loop may act on weights that have not yet learned from the step before."""
    tolerates_lag = False
    """Whether its pure algorithm may act for groups of the environments, and learn a step behind them."""
    trains_values = True
    """Whether the values in its weights mean anything."""
    has_values = False
    """Whether its algorithm has `values`."""
    info_keys: tuple[str, ...] = ()
    """The entries of a Gymnasium environment's `info`, or of a JAX one's `numbers`, that it wants in each rollout."""
    group_size = 0
    """If there is one, each rollout has new games, of which so many in a row begin alike."""
    _host_only: ClassVar[tuple[str, ...]] = ("act", "learn")
    """The hooks that the compiled loop would bypass."""
    _learns_by_stages = False
    """Whether the host loop goes through the stages of the algorithm's `learn`, and so never calls that."""
    _averaged_updates = RECENT_UPDATES
    _replay_envs = 0
    """The environments that a replay in its state has been opened for."""
    _fast_arguments: tuple[EnvSpec, File | None, dict[str, Any]] | None = None
    """Those that it was built from, if by the `fast` preset. They meant another recipe in the first release."""
    _holds = blank_holds(0)
    """Those of the host loop's environments. The other loops keep their own."""
    _settings: Any = None
    _host: tuple[Any, Any] = None, None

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
        self.settings_class.check_kind(settings)
        if settings is None:
            settings, self._fast_arguments = self.settings_class.preset("fast", environment), (environment, load, {})
        self._rng, self.skip_frame = random_state or new_stream(), environment.frame_skip
        self.rollout_steps = getattr(settings, "rollout_steps", 1)
        cnn = network_for(environment, self._network_class_for(environment), load, settings.for_network(), self._rng)
        cnn.has_values = self.trains_values
        self._own(cnn, settings.fitted_to(cnn))

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """A learner with a preset that is fitted to `env`. Any setting may be changed by name."""
        if np.ndim(seed):
            raise ValueError(f"seed must be one number, not {seed}; `jaxcade.train` takes seeds=N")
        if load is not None and (known := stored_environment(load)):
            env.read_like(spec := EnvSpec.from_json(known))
            env.take_statistics(spec)
        torso = load is not None and stored_architecture(load).get("torso")
        if torso and not is_users(torso) and "torso" in cls.settings_class.declared():
            changes = {"torso": torso} | changes  # the preset depends on it
        settings = cls.settings_class.preset(preset, env.spec, **changes)
        learner = cls._built(env.spec, load, np.random.RandomState(seed), settings)
        learner.algorithm  # noqa: B018 (a part that cannot be built is refused now)
        learner._fast_arguments = (env.spec, load, changes) if preset == "fast" else None
        return learner

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: Any) -> Self:
        return cls(spec, load, rng, settings=settings)

    def _network_class_for(self, environment: EnvSpec) -> Any:
        return self.network_class

    def _own(self, cnn: Any, settings: Any) -> None:
        if getattr(getattr(cnn, "settings", None), "torso", None) and "torso" not in settings.declared():
            raise ValueError(f"this network has a torso, which {type(self).__name__} cannot train")
        self._settings = settings
        self.cnn, self._figures = cnn, RecentFigures(self._averaged_updates)
        self._extras: deque[Tree] = deque()
        """From `act`, for each step that `learn` has not had yet."""

    # Settings

    @property
    def settings(self) -> Any:
        """Assigning others takes effect at the next step, or raises if it cannot."""
        return self._settings

    @settings.setter
    def settings(self, settings: Any) -> None:
        if "_figures" in vars(self):
            by_hand, asked = self._set_by_hand(), settings.replaced_since(self._settings)
            old = self._settings.values() | {name: by_hand[name] for name in by_hand if name in asked}
            changes = {name: value for name, value in settings.values().items() if value != old.get(name)}
            if fixed := [name for name in changes if name in settings.FIXED]:
                why = ". Another loss, or unclipped rewards, would take the bins away" * ("bins" in fixed)
                raise ValueError(f"{' and '.join(fixed)} cannot change once a learner is built; build another{why}")
            self._change(settings, changes)
        self._settings = settings

    def _change(self, settings: Any, changes: dict[str, Any]) -> None:
        self.cnn.configure(**{name: changes[name] for name in changes if name in self.cnn.settings.declared()})

    def _set_by_hand(self) -> dict[str, Any]:
        """The settings that a script may change through an attribute."""
        if is_users(self._settings.discount):
            return {}
        discount = {"discount": self.cnn.discount}
        return discount | ({} if self.cnn.discount == self._settings.discount else self._settings.superseded(discount))

    # The algorithm and its state

    @property
    def algorithm(self) -> Any:
        """The pure functions, for the settings as they are now."""
        return self._assemble(self._parts())

    def _parts(self) -> dict[str, Part]:
        return {"descent": self.cnn.algorithm}

    def _host_parts(self) -> dict[str, Part]:
        """Where the host loop has other forms of some."""
        return self._parts()

    def _on_host(self) -> Any:
        """`algorithm` with those parts. It is kept for as long as all that it was built from stays the same."""
        views = [vars(self).get(name) for name in _VIEWS]
        if self._host[0] != (sources := (self._settings, self._set_by_hand(), self.cnn.algorithm, views)):
            if self._learns_by_stages and not name_of(learn := self.algorithm_class.learn).startswith("jaxcade."):
                raise ValueError(f"only the compiled loop calls {name_of(learn)}; use that loop")
            self._host = sources, self._assemble(self._host_parts())
        return self._host[1]

    def _assemble(self, parts: dict[str, Part]) -> Any:
        return self.algorithm_class(settings=self._settings.unchecked(environment=None, **self._set_by_hand()), **parts)

    @functools.cached_property
    def _state(self) -> Any:
        """All but the network, which `cnn` holds. Its metrics are always blank."""
        state = self.algorithm.init(self.cnn.train_state, frame_of(self.cnn), branch(self.cnn.key, 0))
        return state.changed(network=None)

    @property
    def state(self) -> Any:
        """All that the algorithm changes, as one pytree. The next update reuses its arrays, so copy any to keep."""
        calibration = Calibration(np.bool_(self.cnn.needs_calibration), *self._state.calibration[1:])
        return self._state.changed(network=self.cnn.train_state, calibration=calibration)

    @state.setter
    def state(self, state: Any) -> None:
        self._accept(state)
        self.cnn.needs_calibration = bool(np.asarray(state.calibration.is_on))
        self.cnn.numbers = self._settings.numbers_at(state.steps)
        for figures in () if state.metrics is self._state.metrics else state.metrics.rows():
            self._record(figures)
        self._state = state.changed(network=None, metrics=self._state.metrics)

    def _accept(self, state: Any) -> None:
        """Raises FloatingPointError for a state that must not be kept."""
        self.cnn.accept(state.network)

    def _record(self, figures: dict[str, float]) -> None:
        self._figures.append(figures)

    # The host loop

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        self._extras.clear()
        return super().prepare(spec, num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        algorithm, key = self._on_host(), self.cnn.next_key()
        if len(self._holds) != len(first):
            self._holds = blank_holds(len(first))
        seen = memory, self._holds, observation, first
        policy = algorithm.policy(self.state)
        actions, memory, extras, self._holds = algorithm.sustained_act(policy, *seen, key)
        self._note(extras)
        self._latest_extras = extras
        return np.asarray(actions), memory

    def latest_values(self) -> tuple[Array, float]:
        """Of the states that `act` was last given, and their discount."""
        algorithm = self._on_host()
        values = algorithm.values(algorithm.policy(self.state), self._latest_extras)
        return values, float(algorithm.now(self._state).discount)

    def learn(self, rollout: Rollout) -> None:
        """Takes the steps that `act` chose, in their order."""
        self.state = self._on_host().learn(self.state, self.shaped(self._with_extras(rollout)), self.cnn.next_key())

    def _open_replay(self, frame: Observation, num_envs: int) -> None:
        if num_envs != self._replay_envs:
            replay = self.algorithm.new_replay(frame, num_envs)
            self._state, self._replay_envs = self._state.changed(replay=replay), num_envs

    def finish_updates(self) -> None:
        """Waits for the work that `learn` left running."""

    def shape_rewards(self, rollout: Rollout) -> Array:
        """The (T, N) rewards to learn from. Scores are never affected."""
        return rollout.reward.clip(-1, 1) if getattr(self.settings, "clip_rewards", False) else rollout.reward

    def shaped(self, rollout: Rollout) -> Rollout:
        """As the algorithm is to see it."""
        life_lost = rollout.life_lost & getattr(self.settings, "life_ends_return", False)
        seen = {name: without_mask(getattr(rollout, name)) for name in ("observation", "successor")}
        return rollout._replace(reward=self.shape_rewards(rollout._replace(**seen)), life_lost=life_lost)

    def _note(self, extras: Tree) -> None:
        if extras is not None:
            self._extras.append(extras)

    def _with_extras(self, rollout: Rollout) -> Rollout:
        if rollout.extras is not None or len(self._extras) < len(rollout.action):
            return rollout
        noted = [self._extras.popleft() for _ in rollout.action]
        return rollout._replace(extras=jax.tree.map(lambda *steps: np.stack(steps), *noted))

    def forget_last_act(self) -> None:
        if self._extras:
            self._extras.pop()

    def _learn_from(self, memory: Tree, rollout: Rollout) -> None:
        self.learn(rollout)

    # The compiled loop

    def check_compiles(self, spec: EnvSpec) -> None:
        """Refuses code of a user's that the compiled loop would bypass."""
        name, views = type(self).__name__, [name_of(view) for view in map(vars(self).get, _VIEWS) if view is not None]
        patched = [each for each in self._host_only if each in vars(self)]
        if own := self.users_own((*self._host_only, *CALLBACKS)) + patched:
            raise ValueError(f"{name} overrides {' and '.join(own)}, which only the host loop calls; use that loop")
        if own := [view for view in views if not view.startswith("jaxcade.")]:
            raise ValueError(f"{name} has a {own[0]}, which only the host loop calls; use that loop")

    def traced_shaping(self, spec: EnvSpec) -> Hashable:
        """What a user's `shape_rewards` computes now. It may read attributes, which compiled code would freeze."""
        if name_of(self.shape_rewards).startswith("jaxcade."):
            return None
        step = Rollout.of_one(spec.blank(), 0, 0.0, spec.blank())
        step = step._replace(info=dict.fromkeys(self.info_keys, step.reward) or None)
        try:
            traced = jax.make_jaxpr(lambda step: self.shape_rewards(step))(step)  # a new function, so no cached trace
        except (jax.errors.JAXIndexError, TypeError) as error:
            raise ValueError(
                f"the shape_rewards of {type(self).__name__} cannot be compiled ({type(error).__name__}); "
                "write it with jax.numpy, or use the host loop"
            ) from error
        return str(traced), *(np.asarray(each).tobytes() for each in traced.consts)

    def lend(self) -> Any:
        """The state for a chunk."""
        return self.state.changed(replay=None)

    def adopt(self, state: Any) -> None:
        """Takes the state from after a chunk, without the replay, which that loop keeps."""
        self.state = state.changed(replay=self._state.replay)

    def upgrade_play(self, arrays: list[Array], like: Play) -> Play:
        return version_1.upgrade_play(self, arrays, like)

    # Reporting and saving

    def metrics(self) -> dict[str, float | None]:
        """Figures for a log, as means over the last updates."""
        return {"updates": self.cnn.updates, "loss": None, **self._figures.means()}

    def get_state(self) -> Saved:
        """All that the next step depends on, as plain values and arrays."""
        self.finish_updates()
        lane = self._lane and vars(self._lane) | {"steps": [step._asdict() for step in self._lane.steps]}
        state = serialization.to_state_dict(self._state.changed(metrics=None))
        arrays = jax.tree.map(
            np.array, {"state": state, "extras": list(self._extras), "lane": lane, "holds": self._holds}
        )
        return arrays | {"cnn": self.cnn.get_state(), "figures": self._figures.get_state()}

    def set_state(self, state: Saved) -> None:
        version_1.take_up_recipe(self, state)
        self.cnn.set_state(state["cnn"])
        saved = state if "state" in state else version_1.upgrade_learner(self, state)
        arrays = jax.tree.map(lambda x: np.array(x)[()], saved["state"])
        restored = serialization.from_state_dict(self._state.changed(metrics=None), arrays)
        self._state, self._lane = restored.changed(metrics=self._state.metrics), None
        self._figures = RecentFigures(self._averaged_updates, saved["figures"])
        self._extras, self._holds = deque(saved["extras"], self._extras.maxlen), saved.get("holds", blank_holds(0))
        self.cnn.numbers = self._settings.numbers_at(self._state.steps)
        if lane := jax.tree.map(np.array, saved.get("lane")):
            self._lane = Lane(**lane | {"steps": [Rollout(**step) for step in lane["steps"]]})
