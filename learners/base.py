"""`Learner`, which owns an algorithm's whole state, and is what users and loops hold."""

import dataclasses
import functools
from collections import deque
from typing import Any, ClassVar, Self

import jax
import numpy as np
from flax import serialization

from jaxcade.envs import Environment
from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation, warn_once
from jaxcade.handlers.algorithm import RECENT_UPDATES, Algorithm, State
from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.overrides import STEPS
from jaxcade.handlers.random_streams import new_stream
from jaxcade.handlers.recent_list import RecentMeans
from jaxcade.handlers.replay.hindsight import Hindsight
from jaxcade.handlers.rollout import Rollout
from jaxcade.learners import migrations
from jaxcade.learners.fitting import blank_memory, frame_of, network_for, note_environment, protocol_of
from jaxcade.masks import without_mask
from jaxcade.networks.files.stored import stored_architecture, stored_environment
from jaxcade.networks.keys import fold_in
from jaxcade.networks.language.model import LanguageModel
from jaxcade.networks.model import NOT_FINITE, Model, StateHolder
from jaxcade.networks.optimizer import is_finite
from jaxcade.networks.parts import is_users
from jaxcade.networks.policy import running
from jaxcade.networks.policy_models import ActorModel, PPOModel
from jaxcade.networks.settings import ActorSettings
from jaxcade.networks.types import Array, File, Key, Part, Saved, Tree


class Learner:
    """A learner trains by an `Algorithm`. A subclass names its `algorithm_class` and its `settings_class`.

    Args:
        environment: The `env.spec` of what it will play.
        load: Weights to start from. They decide the architecture.
        random_state: Seeds everything. Seeded from NumPy's global generator if None.
        settings: The `fast` preset if None.
    """

    settings_class: ClassVar[Any]
    algorithm_class: ClassVar[type[Algorithm]]
    default_loop = "host"
    host_hooks: tuple[str, ...] = STEPS
    """The host loop calls these methods, of those that a subclass may override."""
    overlaps = False
    """This says whether the host loop may act on weights that have not yet learned from the step before."""
    tolerates_lag = False
    """This says whether the algorithm may act for groups of the environments, and learn a step behind them."""
    trains_values = True
    """This says whether the learner trains any values in its weights, so that they mean something."""
    has_values = False
    """This says whether the learner's algorithm implements `values`."""
    info_keys: tuple[str, ...] = ()
    """Each rollout gets these entries of a Gymnasium environment's `info`, or of a JAX one's `numbers`."""
    group_size = 0
    """If the group size is not 0, each rollout has new games, of which this many in a row begin alike."""
    _averaged_updates = RECENT_UPDATES
    _replay_envs = 0
    """The replay in the learner's state has been opened for this many environments."""
    _holds = blank_holds(0)
    """These are the held exploration draws of the host loop's environments. The other loops keep their own."""
    _hindsight: Hindsight | None = None
    _host: tuple[object, Any] = None, None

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
        self._check_settings(settings)
        settings = settings or self.settings_class.preset("fast", environment)
        self._rng, self.rollout_steps = random_state or new_stream(), getattr(settings, "rollout_steps", 1)
        kind = LanguageModel if getattr(settings, "model", None) else self._model_class(environment)
        cnn = network_for(environment, kind, load, settings.for_network(), self._rng)
        self._own(cnn, settings.fitted_to(cnn))

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """Returns a learner with a preset that is fitted to `env`. Any setting may be changed by name."""
        if np.ndim(seed):
            raise ValueError(f"seed must be one number, not {seed}; `jaxcade.train` takes seeds=N")
        if load is not None and (known := stored_environment(load)):
            env.read_like(spec := EnvSpec.from_json(known))
            env.take_statistics(spec)
        stored = {} if load is None else stored_architecture(load)
        parts = {"torso": None if is_users(stored.get("torso")) else stored.get("torso"), "model": stored.get("model")}
        # The preset depends on these.
        changes = {
            name: part for name, part in parts.items() if part and name in cls.settings_class.declared()
        } | changes
        settings = cls.settings_class.preset(preset, env.spec, **changes)
        learner = cls._built(env.spec, load, np.random.RandomState(seed), settings)
        learner.algorithm  # noqa: B018 (a part that cannot be built is refused now)
        learner.take_goals(env)
        return learner

    @classmethod
    def _built(cls, spec: EnvSpec, load: File | None, rng: np.random.RandomState, settings: Any) -> Self:
        return cls(spec, load, rng, settings=settings)

    def _check_settings(self, settings: Any) -> None:
        self.settings_class.check_kind(settings)
        if settings is not None and not settings.is_from_a_preset:
            name, start = type(settings).__name__, "the legacy preset" if "legacy" in settings.PRESETS else "no preset"
            warn_once(f'{name}(...) starts from {start}. For the usual one, write {name}.preset("fast", env.spec, ...)')

    def _model_class(self, environment: EnvSpec) -> type[Model]:
        return ActorModel if issubclass(self.settings_class, ActorSettings) else PPOModel

    def _own(self, cnn: Any, settings: Any) -> None:
        if getattr(getattr(cnn, "settings", None), "torso", None) and "torso" not in settings.declared():
            raise ValueError(f"this network has a torso, which {type(self).__name__} cannot train")
        cnn.has_values = self.trains_values and not isinstance(cnn, ActorModel)
        self.cnn, self._holder, self._recent = cnn, StateHolder(settings), RecentMeans(self._averaged_updates)
        self._extras: deque[Tree] = deque()
        """This queue holds what `act` has noted of each step that `learn` has not had yet."""

    # Settings

    @property
    def settings(self) -> Any:
        """Returns the learner's settings. Assigning others takes effect at the next step, or raises if it cannot."""
        return self._holder.settings

    @settings.setter
    def settings(self, settings: Any) -> None:
        by_hand, asked = self._set_by_hand(), settings.replaced_since(self.settings)
        old = self.settings.values() | {name: by_hand[name] for name in by_hand if name in asked}
        changes = {name: value for name, value in settings.values().items() if value != old.get(name)}
        if fixed := [name for name in changes if name in settings.FIXED]:
            why = ". Another loss, or unclipped rewards, would take the bins away" * ("bins" in fixed)
            raise ValueError(f"{' and '.join(fixed)} cannot change once a learner is built; build another{why}")
        self._change(settings, changes)
        self._holder.settings = settings

    def _change(self, settings: Any, changes: Saved) -> None:
        self.cnn.configure(**{name: changes[name] for name in changes if name in self.cnn.settings.declared()})

    def _set_by_hand(self) -> Saved:
        """Returns the settings that a script may change through an attribute."""
        if is_users(self.settings.discount):
            return {}
        discount = {"discount": self.cnn.discount}
        return discount | ({} if self.cnn.discount == self.settings.discount else self.settings.superseded(discount))

    # The algorithm and its state

    @property
    def algorithm(self) -> Any:
        """Builds the algorithm, which has the pure functions, for the settings as they are now."""
        settings = self.settings.unchecked(environment=None, **self._set_by_hand())
        if self._holder.state is not None and self._holder.state.inputs is not None:  # a setting may have changed
            self.state = self._holder.state.changed(inputs=jax.tree.map(np.float32, settings.variable_floats()))
        return self.algorithm_class(settings=settings, optimizer=self.cnn.optimizer, **self.parts())

    def share_programs(self) -> None:
        """Makes its float settings inputs of the compiled code, so that a run with other values can use that too."""
        self.state = self.state.changed(inputs=jax.tree.map(np.float32, self.settings.variable_floats()))

    def parts(self) -> dict[str, Part]:
        """Returns the further fields of its algorithm, by name."""
        return {}

    def host_only_part(self) -> str:
        """Says which of its parts cannot be compiled, if there is one."""
        if self.cnn.module.is_on_host:
            return "a language model lays out its tokens in Python"
        return "hindsight asks the environment in Python" * bool(getattr(self.settings, "hindsight_goals", 0))

    def _host_parts(self) -> dict[str, Part]:
        """Returns the objects that scripts hold, where the host loop uses those as parts."""
        return {}

    def _on_host(self) -> Any:
        """Returns `algorithm` with the parts from `_host_parts`.

        It is rebuilt only when what it was built from changes.
        """
        parts = self._host_parts()
        if self._host[0] != (sources := (self.settings, self._set_by_hand(), self.cnn.optimizer, parts)):
            self._host = sources, dataclasses.replace(self.algorithm, **parts)
        return self._host[1]

    @property
    def state(self) -> Any:
        """Returns all that the algorithm changes, as one pytree.

        The next update reuses its arrays, so copy any that you want to keep.
        """
        holder, cnn = self._holder, self.cnn
        if cnn.holder is not holder:  # at first, and when a script has put another network in
            if holder.state is None:
                holder.state = self.algorithm.init(cnn.train_state, frame_of(cnn), fold_in(cnn.key, 0))
                cnn.train_state = holder.state.network
            self._holder = holder = StateHolder(holder.settings, holder.state)
            cnn.view(holder)
        return holder.state

    @state.setter
    def state(self, state: State) -> None:
        self._holder.state = state

    def accept(self, state: State) -> None:
        """Takes the state from after some learning, and its metrics. It raises if the weights have blown up."""
        before, network = self.state, state.network._replace(updates=np.int32(state.network.updates))
        if network.updates != before.network.updates and not np.asarray(is_finite(network.variables)):
            raise FloatingPointError(f"the weights turned NaN or infinite; the last good ones are kept. {NOT_FINITE}")
        for metrics in () if state.metrics is before.metrics else state.metrics.rows():
            self._record(metrics)
        self.state = state.changed(network=network, metrics=before.metrics)

    def _record(self, metrics: dict[str, float]) -> None:
        self._recent.append(metrics)

    # What the host loop calls

    @property
    def protocol(self) -> AtariProtocol | None:
        """Returns how Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def check_env(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit, and notes any other for the weights file."""
        note_environment(self.cnn, spec)

    def take_goals(self, env: Environment) -> None:
        """Takes the environment's rules for goals, if the learner replays its games with hindsight."""
        if copies := getattr(self.settings, "hindsight_goals", 0):
            if not env.spec.has_goals:
                raise ValueError(
                    "hindsight_goals needs a Gymnasium environment with compute_reward, whose observation has "
                    "achieved_goal and desired_goal and is not normalised; leave it out"
                )
            self._hindsight = Hindsight(env.open_goals(), copies, np.random.default_rng(np.asarray(self.cnn.key)))

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Refuses an environment that it cannot play. Returns blank memory for that many copies."""
        self.check_env(spec)
        self.algorithm.check(spec, num_envs)
        self._extras.clear()
        return blank_memory(self.cnn, num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        """Returns an action for each environment, and the new memory."""
        algorithm, policy = self._on_host(), self._on_host().policy(self.state)
        if len(self._holds) != len(first):
            self._holds = blank_holds(len(first))
        act = algorithm.sustained_act if algorithm.has_parts_on_host else functools.partial(_act, algorithm)
        with running(algorithm.network):
            actions, memory, extras, self._holds = act(
                policy, memory, self._holds, observation, first, self.cnn.next_key()
            )
        self._note(extras)
        self._latest_extras = extras
        return np.asarray(actions), memory

    def latest_values(self) -> tuple[Array, float]:
        """Returns the values of the states that `act` was last given, and their discount."""
        algorithm = self._on_host()
        values = algorithm.values(algorithm.policy(self.state), self._latest_extras)
        return values, float(algorithm.now(self.state).discount)

    def learn(self, rollout: Rollout) -> None:
        """Learns from a rollout of the steps that `act` chose, in their order."""
        rollout = self._as_played(rollout)
        self._open_replay(rollout.first.shape[1])
        algorithm, state, key = self._on_host(), self.state, self.cnn.next_key()
        with running(algorithm.network):
            state = _learn(algorithm, state.changed(replay=None), state.replay, rollout, key)
        self.accept(state)

    def finish_updates(self) -> None:
        """Waits for the work that `learn` left running."""

    def shape_rewards(self, rollout: Rollout) -> Array:
        """Returns the (T, N) rewards to learn from. Scores are never affected."""
        return rollout.reward.clip(-1, 1) if getattr(self.settings, "clip_rewards", False) else rollout.reward

    def shaped(self, rollout: Rollout) -> Rollout:
        """Returns the rollout as the algorithm is to see it."""
        life_lost = rollout.life_lost & getattr(self.settings, "life_ends_return", False)
        seen = rollout._replace(
            observation=without_mask(rollout.observation), successor=without_mask(rollout.successor)
        )
        return rollout._replace(reward=self.shape_rewards(seen), life_lost=life_lost)

    def forget_last_act(self) -> None:
        """Discards what `act` noted of its last action, because that action will not be played."""
        if self._extras:
            self._extras.pop()

    def _open_replay(self, num_envs: int) -> None:
        if num_envs != self._replay_envs:
            replay, self._replay_envs = self.algorithm.new_replay(frame_of(self.cnn), num_envs), num_envs
            self.state = self.state if replay is None else self.state.changed(replay=replay)

    def _note(self, extras: Tree) -> None:
        if extras is not None:
            self._extras.append(extras)

    def _as_played(self, rollout: Rollout) -> Rollout:
        """Returns the rollout shaped, with what `act` noted of its steps, and with any hindsight."""
        if rollout.extras is None and len(self._extras) >= len(rollout.action):
            noted = [self._extras.popleft() for _ in rollout.action]
            rollout = rollout._replace(extras=jax.tree.map(lambda *steps: np.stack(steps), *noted))
        return self.shaped(self._hindsight.widened(rollout) if self._hindsight else rollout)

    # Reporting and saving

    def metrics(self) -> dict[str, float | None]:
        """Returns metrics for a log, as means over the last updates."""
        return {"updates": self.cnn.updates, "loss": None, **self._recent.means()}

    def save(self, file: File) -> None:
        """Writes the network, and all that evaluating it needs."""
        self.cnn.save(file)

    def get_state(self) -> Saved:
        """Returns all that the next step depends on, as plain values and arrays."""
        self.finish_updates()
        state = serialization.to_state_dict(self.state.changed(network=None, metrics=None))
        del state["inputs"]
        arrays = jax.tree.map(np.array, {"state": state, "extras": list(self._extras), "holds": self._holds})
        return arrays | {
            "cnn": self.cnn.get_state(),
            "figures": self._recent.get_state(),
            "replay_envs": self._replay_envs,
        }

    def set_state(self, state: Saved) -> None:
        self._open_replay(state["replay_envs"])
        present, arrays = self.state, jax.tree.map(lambda x: np.array(x)[()], state["state"])
        restored = serialization.from_state_dict(
            present.changed(network=None, metrics=None, inputs=None), arrays | {"inputs": None}
        )
        self.cnn.set_state(state["cnn"])
        self.state = restored.changed(network=self.cnn.train_state, metrics=present.metrics, inputs=present.inputs)
        self.cnn.needs_calibration = state["cnn"]["needs_calibration"]
        self._recent = RecentMeans(self._averaged_updates, state["figures"])
        self._extras, self._holds = deque(state["extras"], self._extras.maxlen), state["holds"]

    upgrade_state = migrations.upgraded_learner
    upgrade_play = migrations.upgraded_play


@functools.partial(jax.jit, static_argnames="algorithm")
def _act(algorithm: Algorithm, *inputs: Tree) -> tuple[Tree, ...]:
    return algorithm.sustained_act(*inputs)


@functools.partial(jax.jit, static_argnames="algorithm", donate_argnames="replay")
def _learn(algorithm: Algorithm, state: State, replay: Tree, rollout: Rollout, key: Key) -> State:
    """Runs the algorithm's `learn`, compiled.

    Only the replay is written in place, so that the last sound weights outlive an update that fails.
    """
    return algorithm.learn(state.changed(replay=replay), rollout, key)
