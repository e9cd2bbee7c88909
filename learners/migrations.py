"""Turns a learner's saved state of an earlier format version into the present one, as it is restored.

The learner that has been built for it gives the shapes.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax.serialization import from_state_dict, to_state_dict

from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.loops.compiled.chunk import Play
from jaxcade.handlers.replay.ring import Ring
from jaxcade.networks.calibration import Calibration
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Array, Numeric, Saved, Tree


def upgraded_learner(learner: Any, saved: Saved, version: int) -> Saved:
    """Returns a learner's saved state of an earlier `version` in the present form."""
    return _from_version_2(learner, _from_version_1(learner, saved) if version == 1 else saved)


def upgraded_play(learner: Any, play: Any, like: Play, version: int) -> Saved:
    """Returns what the compiled loop kept on the devices in the present form. The learner must have been restored."""
    if version == 1:
        play = to_state_dict(_play_from_version_1(learner, play, like))
    games = play.get("games", {})
    if len(games) == len(like.games):  # some floats were kept as integers
        games = {at: games[at].astype(each.dtype) for at, each in to_state_dict(like.games).items()}
    return play | {"games": games, "holds": blank_holds(len(like.first))}


def _from_version_2(learner: Any, saved: Saved) -> Saved:
    """Upgrades a saved state from version 2 to version 3.

    Version 3 has holds, and keeps in the algorithm's state what some learners had kept beside it.
    """
    blank, state = to_state_dict(learner.state.changed(network=None, metrics=None)), dict(saved["state"])
    later = {"holds": blank_holds(0), "replay_envs": 0, "rollout_steps": learner.rollout_steps, "frame": None}
    saved = later | saved | {"extras": [] if saved.get("lane") else saved["extras"]}
    if "shared_steps" in saved:
        state["steps"] = np.int32(min(saved["shared_steps"], LAST_SCHEDULED_STEP))
    if "visits" in blank:
        state["visits"] = None if blank["visits"] is None else saved["bonus"]["state"]
        state |= {"recent_bonus": np.float32(saved["recent_bonus"]), "novel_frames": np.int32(saved["novel"])}
        state["largest_reward"] = None
    return saved | {"state": state}


def _from_version_1(learner: Any, saved: Saved) -> Saved:
    """Upgrades a saved state from version 1, in which each learner had fields of its own, to version 2."""
    saved = saved | {"cnn": {"key": learner.cnn.key} | saved["cnn"]}
    learner.state  # noqa: B018 (it may add weights to the network)
    learner.cnn.set_state(saved["cnn"])
    state, figures = learner.state, saved.get("figures", [])
    if "_steps" in saved:  # DQN and its kin
        steps = np.int32(min(saved["_steps"], LAST_SCHEDULED_STEP))
        replay = state.replay._replace(steps=steps)
        state = state.changed(steps=steps, steps_owed=np.int32(saved["_steps_owed"]), replay=replay)
        if learner.cnn.needs_calibration:
            learner.exp_handler.set_state(saved["exp_handler"])
            size = learner.exp_handler.size
            state = _having_seen(state, learner.exp_handler.frames(size), steps) if size else state
    elif course := saved.get("course"):  # PQN and PPO
        state = state.changed(steps=course["steps"], calibration=from_state_dict(state.calibration, course["warm_up"]))
        figures = [{name: float(value) for name, value in course["figures"].items()}] * bool(learner.cnn.updates)
    elif generations := saved.get("generations"):
        state = _evolution(learner, state, generations, saved["tickets"], saved["scores"])
    if (sample := saved.get("warm_up") or saved.get("_warm_up")) and (seen := sample["offered"]):
        state = _having_seen(state, jax.tree.map(lambda part: part[:seen], sample["frames"]), seen)
    if getattr(state, "visits", None) is not None:
        saved = saved | {"bonus": _bonus(saved["bonus"], state.visits)}
    extras = saved.get("notes") or saved.get("acted_on", [])
    return saved | {
        "state": to_state_dict(state.changed(network=None, metrics=None)),
        "figures": figures,
        "extras": extras,
    }


def _bonus(saved: Saved, like: Tree) -> Saved:
    if "counts" in saved:
        return {"state": saved["counts"]}
    target, predictor = (from_state_dict(like.predictor, each["arrays"]) for each in saved["networks"])
    waiting = len(saved["_unlearned"][1])
    unlearned = jax.tree.map(lambda x, room: np.concatenate([x, room[waiting:]]), saved["_unlearned"], like.unlearned)
    moments = jax.tree.map(np.float32, {name: saved[f"_{name}"] for name in ("seen", "mean", "variance", "mean_error")})
    state = like._replace(target=target.variables, predictor=predictor, unlearned=unlearned, waiting=np.int32(waiting))
    return {"state": to_state_dict(state._replace(**moments))}


def _play_from_version_1(learner: Any, arrays: list[Array], like: Play) -> Play:
    """Rebuilds a compiled loop's `Play` from version 1.

    That kept its arrays by position, and among them some that are now the learner's.
    """
    stream, state, replay = iter(arrays), learner.state, like.replay
    games, memory = _next_like(stream, like.games), _next_like(stream, like.memory)
    if evolves := hasattr(state, "population"):
        names = "members", "scores", "oldest", "dealt", "tickets", "is_counted"
        ring = dict(zip(names, stream, strict=False))
        _seed, points = itertools.islice(stream, 2)
        state = state.changed(population=state.population._replace(**ring), points=points)
    _keys = next(stream)
    if replay:
        ring, (_key, steps) = _next_like(stream, replay.store), itertools.islice(stream, 2)
        replay = replay._replace(store=_without_stale_heads(ring, first=arrays[-1]), steps=steps)
    if replay or evolves:
        calibration = _next_like(stream, state.calibration)._replace(is_on=state.calibration.is_on)
        learner.state = state.changed(calibration=calibration)
    return Play(games, memory, _next_like(stream, like.observation), next(stream), replay, like.holds)


def _next_like(stream: Iterator[Array], tree: Tree) -> Tree:
    return jax.tree.map(lambda _: next(stream), tree)


def _without_stale_heads(ring: Ring, first: Array) -> Ring:
    """Clears the age at the ring's head where an episode is starting, as an age there now says that one is open."""
    age = ring.age.copy()
    age[first, ring.heads[first]] = 0
    return ring.replace(age=age)


def _having_seen(state: Any, frames: Tree, seen: Numeric) -> Any:
    blank = Calibration.blank(jax.tree.map(lambda part: part[0], frames))
    calibration, _ = blank.watch({"inputs": None}, jax.tree.map(lambda part: part[:, None], frames), 0)
    return state.changed(calibration=calibration._replace(seen=np.int32(seen)))


def _evolution(learner: Any, state: Any, saved: Saved, tickets: list[Tree], points: Array) -> Any:
    """Returns an evolution's state from its saved form in version 1.

    The open generations, of which there could be any number, take the first places of the ring.
    """
    size = learner.settings.population
    population = state.population._replace(
        strategy=from_state_dict(state.population.strategy, saved["strategy"]),
        judged=np.int32(saved["judged"]),
        last_scores=np.array(saved["last_scores"] or [0] * size, np.float32),
    )
    numbers = [] if saved["handed_back"] else sorted(saved["open"])  # nobody holds those, so all are drawn again
    state = learner.algorithm.open_lanes(
        state.changed(population=population), np.zeros(len(tickets), bool), learner.cnn.key
    )
    if not numbers:
        return state
    ring, opened = state.population, map(np.stack, zip(*map(saved["open"].get, numbers), strict=True))
    members, scores = (
        np.concatenate([old, new[len(old) :]]) for old, new in zip(opened, (ring.members, ring.scores), strict=True)
    )
    ring = ring._replace(
        members=members,
        scores=scores,
        dealt=np.int32((len(numbers) - 1) * size + min(saved["_dealt"] - numbers[-1] * size, size)),
        tickets=np.array([numbers.index(each[0]) * size + each[1] if each else 0 for each in tickets], np.int32),
        is_counted=np.array([each is not None for each in tickets]),
    )
    return state.changed(population=ring, points=np.float32(points))
