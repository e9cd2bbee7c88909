"""How the command line scores weights, during training and after it."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcade import envs
from jaxcade.envs.global_generators import seeded_globals
from jaxcade.envs.ids import imports_a_module
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.envs.options import Options
from jaxcade.envs.spec import EnvSpec
from jaxcade.experiments.run import user_envs
from jaxcade.experiments.run.config import MAX_SEED
from jaxcade.experiments.viewing.panel import Choice
from jaxcade.handlers import Evaluation, Rollout, evaluate, play_matches
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.self_play.exploitability import exact_figures
from jaxcade.learners import DQNTester, PolicyTester
from jaxcade.learners.fitting import arena_protocol_of, normalization_of, note_bursts, protocol_of
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.model import Model
from jaxcade.networks.policy_models import PolicyModel

RANDOM = "random"


class _Watched:
    """This wrapper stops a tester at a signal or after `max_ticks`, and tells its last choice in the first game."""

    def __init__(self, tester: Any, stop: StopRequest | None, max_ticks: int | None) -> None:
        self._ticks_left = math.inf if max_ticks is None else max_ticks
        self.tester, self._stop, self.prepare = tester, stop, tester.prepare
        self.cnn: Any = getattr(tester, "cnn", None)

    def act(self, memory: Any, observation: Any, first: np.ndarray) -> tuple[np.ndarray, Any]:
        self._ticks_left -= 1
        if self._ticks_left < 0 or (self._stop and self._stop.signal):
            raise InterruptedError
        self._actions, memory = self.tester.act(memory, observation, first)
        return self._actions, memory

    def choice(self) -> Choice:
        return Choice(self._actions[0], self.tester.latest_outputs[0], outputs_for(self.cnn.settings) != VALUES)


class Scorer:
    """A scorer plays weights in environments of its own, under the rules that they were trained with."""

    def __init__(
        self,
        cnn: Model,
        env_id: object,
        num_envs: int,
        seed: int,
        sticky: float | None = None,
        render: bool = False,
        exact: bool = False,
        player: str | None = None,
        options: Options | None = None,
        in_order: bool = False,
        opponent: str | None = None,
        opponents_cnn: Any = None,
        borrowed: envs.Environment | None = None,
    ) -> None:
        """Builds the environments to play in, unless it is given a `borrowed` one.

        Arguments in `options` join those that the weights record, and wrappers take the place of theirs.
        `opponents_cnn` stands for the file that `opponent` names.
        """
        protocol = protocol_of(cnn)
        if protocol and protocol.screen == "early" and not cnn.environment:
            protocol = replace(protocol, screen="burst")  # what the legacy host gave such weights
        # Beyond any training seed, so that no evaluation replays a training run's games.
        env_seed = seed + MAX_SEED + 1
        rules: dict[str, Any] = {"sticky": sticky, "protocol": arena_protocol_of(cnn) or protocol, "exact": exact}
        rules["normalize"] = bool(normalization_of(cnn))
        options = _options(cnn, env_id, options or Options())
        rules |= {"env_args": options.arguments, "wrappers": options.wrappers, "factored": bool(cnn.module.controls)}
        rules["in_order"] = in_order
        rules["masks"] = False  # the weights decide, below
        rules |= {"seed": env_seed, "render": render, "player": player}
        with seeded_globals(env_seed):
            self.env = borrowed or envs.make(user_envs.resolve(env_id), num_envs, **rules)
        self._env_seed, self._owns_env, self._opponents_cnn = env_seed, not borrowed, opponents_cnn
        if cnn.environment:
            self.env.read_like(EnvSpec.from_json(cnn.environment))
        note_bursts(cnn, self.env.spec)
        self.spec = replace(self.env.spec, **EnvSpec.from_json(cnn.environment).statistics if cnn.environment else {})
        """The spec describes the games as the weights see them."""
        self._seeds = np.random.default_rng(env_seed)
        seats = self.env.spec.seats
        self._opponent = opponent or (RANDOM if seats and not seats.is_cooperative else None)
        if opponent and not seats:
            raise ValueError(f"opponent is for games of several agents, and {self.env.spec.id or 'this'} is not one")
        self._tester(cnn, 0).check_env(self.env.spec)
        if opponent and opponent.lower() != RANDOM:
            self._matches(self._tester(cnn, 0), 1)  # it may not fit the game

    def score(
        self,
        cnn: Model,
        episodes: int,
        epsilon: float,
        film: Callable[[np.ndarray, Choice], Any] | None = None,
        stop: StopRequest | None = None,
        greedy: bool | None = None,
        record: Callable[[Rollout], Any] | None = None,
        max_ticks: int | None = None,
    ) -> Evaluation:
        """Plays `episodes` games with the weights, and returns their evaluation.

        It raises InterruptedError once `stop` has a signal, or the environments have stepped `max_ticks` times.
        """
        tester = _Watched(self._tester(cnn, epsilon, greedy), stop, max_ticks)
        filming = (lambda picture: film(picture, tester.choice())) if film else None
        with seeded_globals(self._env_seed, self.env.resets):
            if not self.env.spec.seats:
                return evaluate(self.env, tester, episodes, film=filming, record=record)
            if record:
                raise ValueError("games of several agents cannot be recorded")
            result = self._matches(tester, episodes, filming)
        exact = exact_figures(self.env, tester.tester, epsilon)
        return replace(result, infos=[each | exact for each in result.infos])

    def score_random_play(self, episodes: int, stop: StopRequest, max_ticks: int | None) -> Evaluation:
        """Returns an evaluation of random play. It raises InterruptedError as `score` does."""
        player = _Watched(RandomPlayer(self._env_seed), stop, max_ticks)
        with seeded_globals(self._env_seed, self.env.resets):
            return self._matches(player, episodes) if self.env.spec.seats else evaluate(self.env, player, episodes)

    def _matches(self, tester: Any, games: int, film: Callable | None = None) -> Evaluation:
        """Plays games of several agents. Against an opponent, the tester has equally many games in each seat."""
        assert self.env.spec.seats
        if not self._opponent:
            return play_matches(self.env, tester, games=games, film=film)
        opponent = opponent_named(self._opponents_cnn or self._opponent, int(self._seeds.integers(MAX_SEED)))
        result = play_matches(self.env, tester, opponent, games + -games % self.env.spec.seats.count, film=film)
        return replace(result, protocol=f"{result.protocol}, against {self._opponent}")

    def get_state(self) -> dict[str, Any]:
        return {"seeds": self._seeds.bit_generator.state, "env": self.env.get_state(), "resets": self.env.resets}

    def set_state(self, state: dict[str, Any]) -> None:
        self._seeds.bit_generator.state = state["seeds"]
        if not self._owns_env:
            return
        self.env.resets = state["resets"]
        if state["env"] is None:
            self.env.reseed(state["resets"])
        else:
            self.env.set_state(state["env"])

    def close(self) -> None:
        if self._owns_env:
            self.env.close()

    def _tester(self, cnn: Any, epsilon: float, greedy: bool | None = None) -> Any:
        return tester_of(cnn, self.env.spec.frame_skip, epsilon, int(self._seeds.integers(MAX_SEED)), greedy)


def _options(cnn: Model, env_id: object, given: Options) -> Options:
    """Returns the options that the weights record, followed by the given ones.

    Another environment gets the wrappers that the weights record, but not the arguments.
    """
    known = EnvSpec.from_json(cnn.environment) if cnn.environment else EnvSpec("", {}, ())
    is_other = isinstance(env_id, str) and known.id and env_id.lower() != known.id.lower()
    return (Options(wrappers=known.options.wrappers) if is_other else known.options).then(given)


def trained_on(weights: Path, cnn: Model, named_after: str = "--env") -> str:
    """Returns the id of the environment that the weights name, if it is safe to build. Else the user must name it."""
    env_id = EnvSpec.from_json(cnn.environment).id if cnn.environment else ""
    if not env_id:
        raise ValueError(f"{weights} does not say what it plays; name that: {named_after} ENV")
    if needs_naming(env_id):
        raise ValueError(
            f"{weights} was trained on {env_id}, and a weights file may not import code. "
            f"If you trust that module, name it: {named_after} {env_id}"
        )
    return env_id


def needs_naming(env_id: str) -> bool:
    """Returns whether building the environment runs a user's code, which a weights file alone must never cause."""
    return imports_a_module(env_id) or user_envs.is_factory_id(env_id)


def opponent_named(name: str | Model, seed: int) -> Any:
    if isinstance(name, str) and name.lower() == RANDOM:
        return RandomPlayer(seed)
    return tester_of(open_weights(name) if isinstance(name, str) else name, 1, 0.0, seed, None)


def tester_of(cnn: Any, skip_frame: int, epsilon: float, seed: int, greedy: bool | None) -> Any:
    if isinstance(cnn, PolicyModel):
        return PolicyTester(skip_frame, cnn.action_form, cnn, epsilon, greedy=greedy, seed=seed)
    return DQNTester(skip_frame, cnn.outputNum, cnn, epsilon, seed=seed)
