"""Flattens a plan into a list of things and a list of operations."""

import difflib
import itertools
from dataclasses import dataclass, field, replace
from typing import Any

from jaxcade.envs.arena.fittings import BUTTON_SECONDS, CHANGES, FITTINGS, let_change, rewards_of
from jaxcade.envs.arena.kinds import AGENT, BUTTON, CELL, HIDDEN_ZONE, KINDS, NAMES, NOTHING, PAINT, index_of
from jaxcade.envs.arena.plan import RANDOM, ArenaPlan, Item
from jaxcade.envs.arena.things import ANYWHERE, NEVER, POOL, Cues, Step, Thing, setting, ticks
from jaxcade.envs.spec import warn_once


@dataclass
class Cast:
    """A cast lists a plan's things and operations. The agent is the last of the things."""

    things: list[Thing] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    frozen_ticks: int = 0

    @classmethod
    def of(cls, plan: ArenaPlan, most_things: int) -> "Cast":
        cast, agents = cls(), [item for item in plan.items if index_of(item.name) == AGENT]
        for item in plan.items:
            for copy in range(item.count if kind_of(item) > AGENT else 0):
                cast._add(item, copy)
                if len(cast.things) + len(cast.steps) > 2 * most_things:
                    return cast  # enough to be refused
        agent = agents[0] if agents else Item("Agent")
        if sum(each.count for each in agents) > 1:
            warn_once(f"{agent.source or 'an arena'}: there is one Agent, so only its first place counts")
        cast.things.append(_thing(agent, 0))
        cast.frozen_ticks = ticks(setting(agent, "frozenAgentDelays", 0, 0))
        return cast

    @property
    def is_scripted(self) -> bool:
        return bool(self.steps or self.frozen_ticks or any(thing.cues for thing in self.things))

    def _add(self, item: Item, copy: int, cues: Cues | None = None) -> None:
        thing, index = replace(_thing(item, copy), cues=cues), len(self.things)
        name = KINDS[thing.kind].name
        if name == "DataZone" and not item.settings.get("zoneVisibility", True):
            if not item.settings.get("operations"):
                return
            thing.kind = HIDDEN_ZONE
        self.things.append(thing)
        if changes := CHANGES.get(name.removesuffix("Bounce")):
            let_change(thing, item, copy, changes)
        try:
            extras = list(FITTINGS[name](thing, item, copy)) if name in FITTINGS else []
        except ValueError as error:
            raise ValueError(f"{item.source}: {error}") from error
        for extra in extras:
            extra.cues = replace(extra.cues or Cues(), parent=index, is_extra=True)
            if cues and extra.kind in (BUTTON, CELL, PAINT):
                extra.cues = replace(cues, parent=index)
            elif cues:
                raise ValueError(f"{item.source}: the JAX arena cannot spawn a {name} by an operation")
        self.things += extras
        if name == "SpawnerButton":
            lag, rest = (ticks(setting(item, key, copy, usual)) for key, usual in BUTTON_SECONDS.items())
            self._add_steps([*item.settings.get("operations", ()), *rewards_of(item)], Step(index + 1, lag, rest))
        elif name == "DataZone":
            self._add_steps(item.settings.get("operations", ()), Step(index))

    def _add_steps(self, operations: Any, like: Step) -> None:
        for operation in operations:
            given, index, step = operation.settings, len(self.steps), replace(like)
            self.steps.append(step)
            step.reward, step.stream = given.get("reward", 0), given.get("rewardPerStep", 0)
            step.ends, step.freezes = operation.name == "endEpisode", max(given.get("freezeSteps", 0), 0)
            step.limit = limit if (limit := given.get("maxInvocations", -1)) >= 0 else NEVER
            if "spawnable" in given and kind_of(given["spawnable"]) > AGENT:
                step.forgets = given.get("spawnAndForget", False)
                step.pool = max(1, min(POOL, self.steps[step.parent].limit)) if step.forgets else 1
                appears = 0 if given.get("objectInitiallyPresent") and not step.forgets else NEVER
                for turn in range(step.pool):
                    self._add(given["spawnable"], 0, Cues(is_extra=True, appears=appears, toggled_by=index, turn=turn))
            inner = given.get("operations", [given["operation"]] if "operation" in given else [])
            weights = given.get("operationWeights") or [1] * len(inner)
            edges = [each / (sum(weights) or 1) for each in itertools.accumulate(weights, initial=0)]
            for each, (low, high) in zip(inner, itertools.pairwise(edges), strict=True):
                self._add_steps([each], Step(like.trigger, parent=index, low=low, high=high))


def kind_of(item: Item) -> int:
    """Returns the index of an item's kind, or warns and returns `NOTHING` if the real player would skip it too."""
    if (kind := index_of(item.name)) == NOTHING:
        nearest = difflib.get_close_matches(item.name[:60], NAMES, n=1, cutoff=0)[0]
        warn_once(
            f"{item.source or 'an arena'}: there is no {item.name[:60]!r}, so it is skipped. Did you mean {nearest}?"
        )
    return kind


def _thing(item: Item, copy: int) -> Thing:
    given = ([*map(_numbers, each[copy : copy + 1]), None][0] for each in (item.positions, item.sizes, item.colors))
    position, size, colour = given
    rotation = [*item.rotations[copy : copy + 1], RANDOM][0]
    return Thing(index_of(item.name), position or ANYWHERE, rotation, size or ANYWHERE, colour)


def _numbers(triple: Any) -> tuple[float, ...]:
    return tuple(vars(triple).values())
