"""Play a game by keyboard, or watch saved weights play it."""

import argparse
import itertools
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jaxcade import envs
from jaxcade.envs.ids import canonical, is_multi
from jaxcade.envs.options import Options
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.experiments.run.config import EVAL_EPSILON
from jaxcade.experiments.run.eval_settings import EvalSettings
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.validation import Settings, redeclared, setting


@dataclass(frozen=True, kw_only=True)
class PlaySettings(Settings):
    watch: str | None = setting(None, "A run folder or a weights file, which plays in your place.")
    opponent: str | None = setting(None, "random, or weights, to play against in the terminal, in a game of turns.")
    env_args: tuple[str, ...] = redeclared(EvalSettings, "env_args", ())
    wrappers: tuple[str, ...] = redeclared(EvalSettings, "wrappers", ())
    record: str | None = redeclared(EvalSettings, "record", None)
    episodes: int | None = setting(None, "Games to play. Default: until Escape.", low=1)
    steps_per_second: float = setting(15.0, "The pace; 15 is Atari's own.", low=0.5, high=10_000)
    seed: int = redeclared(EvalSettings, "seed", 0)
    sticky: float | None = setting(None, "Atari's sticky actions. Default: 0.25, or the weights'.", low=0, high=0.99)
    player: str | None = redeclared(EvalSettings, "player", None)
    network: str | None = redeclared(EvalSettings, "network", None)
    torso: str | None = redeclared(EvalSettings, "torso", None)
    head: str | None = redeclared(EvalSettings, "head", None)


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("env", nargs="?", metavar="ENV", help="As for `train`. With --watch, the weights' own.")
    add_flags(parser, PlaySettings, defaults=True)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings = PlaySettings(**typed(options, PlaySettings))
        if not settings.watch and (settings.opponent or is_multi(canonical(options["env"] or ""))):
            return _in_the_terminal(options["env"], settings)
        if not (options["env"] or settings.watch):
            raise ValueError("name a game, as in `jaxcade play pong`, or weights to --watch")

        from jaxcade.experiments.commands.recording import recording
        from jaxcade.experiments.viewing.window import Window
        from jaxcade.handlers.scores import spell_points

        with Window(f"jaxcade: {options['env'] or settings.watch}", settings.steps_per_second) as window:
            env, spec, play = (_by_weights if settings.watch else _by_keyboard)(options["env"], settings, window)
            print("P pauses, and Escape ends.", file=sys.stderr)
            with env, recording(settings.record, spec) as record, suppress(InterruptedError):
                for number in itertools.islice(itertools.count(1), settings.episodes):
                    game = play(record)
                    print(f"Game {number}: score {spell_points(game.mean)} in {game.lengths[0]:,} steps", flush=True)
    return 0


def _in_the_terminal(env_id: str | None, settings: PlaySettings) -> int:
    from jaxcade.experiments.run.scorer import RANDOM, opponent_named, trained_on
    from jaxcade.experiments.viewing.terminal import Person
    from jaxcade.handlers import play_matches
    from jaxcade.handlers.scores import spell_points

    opponent = opponent_named(name := settings.opponent or RANDOM, settings.seed)
    if not (env_id or hasattr(opponent, "cnn")):
        raise ValueError("name a game, as in `jaxcade play pgx:connect_four --opponent random`")
    env_id = env_id or trained_on(find_weights(name), opponent.cnn, "jaxcade play")
    with envs.make(env_id, seed=settings.seed, env_args=settings.env_args, wrappers=settings.wrappers) as env:
        if not (env.spec.seats and env.spec.seats.takes_turns) or env.spec.controls or settings.record:
            raise ValueError("a person plays an opponent only in games of turns, such as pgx's, and not with --record")
        person = Person(env.spec.seats.count)
        with suppress(InterruptedError):
            for number in itertools.islice(itertools.count(), settings.episodes):
                game = play_matches(env, person, opponent, 1, first_seat=number, record=person.see)
                outcome = max(game.infos[0], key=game.infos[0].__getitem__)
                print(f"Game {number + 1}: a {outcome}, with {spell_points(game.mean)}")
    return 0


Playing = tuple[envs.Environment, envs.EnvSpec, Callable[[Any], Any]]
"""A `Playing` holds the environment, its spec as the player sees it, and a function that plays and records a game."""


def _by_keyboard(env_id: str, settings: PlaySettings, window: Any) -> Playing:
    from jaxcade.experiments.viewing.keyboard import Keyboard, instructions
    from jaxcade.handlers import evaluate

    own: dict[str, Any] = {"player": settings.player, "env_args": settings.env_args, "wrappers": settings.wrappers}
    env = envs.make(env_id, seed=settings.seed, sticky=settings.sticky, render=True, **own)
    if env.spec.controls:
        raise ValueError(f"{env_id} has {env.spec.controls}, which a keyboard cannot give; use --watch")
    print(instructions(env.spec), file=sys.stderr)

    def held_on_seeing() -> set[str]:
        window.show(env.render())
        return window.held()

    return env, env.spec, lambda record: evaluate(env, Keyboard(held_on_seeing), 1, record=record)


def _by_weights(env_id: str | None, settings: PlaySettings, window: Any) -> Playing:
    from jaxcade.experiments.run.scorer import Scorer, trained_on
    from jaxcade.experiments.viewing.panel import Panel
    from jaxcade.networks.files.loading import open_weights

    weights = find_weights(str(settings.watch))
    cnn = open_weights(weights, settings.network, head=settings.head, torso=settings.torso)
    env_id = env_id or trained_on(weights, cnn, "jaxcade play")
    options = Options.of(settings.env_args, settings.wrappers)
    scorer = Scorer(
        cnn,
        env_id,
        1,
        settings.seed,
        settings.sticky,
        True,
        player=settings.player,
        options=options,
        opponent=settings.opponent,
    )
    panel = Panel(scorer.spec)

    def film(picture: Any, choice: Any) -> None:
        window.show(panel.beside(picture, choice))

    return scorer.env, scorer.spec, lambda record: scorer.score(cnn, 1, EVAL_EPSILON, film, record=record)
