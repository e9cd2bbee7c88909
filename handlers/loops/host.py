"""The host loop: Python steps N environments, and acting is one batched call."""

from collections.abc import Generator
from typing import Any

import jax
import numpy as np

from jaxcade.envs.base import Environment
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.spec import Observation
from jaxcade.handlers.as_trained import note_statistics, read_as_trained
from jaxcade.handlers.legacy.callbacks import batched, tell
from jaxcade.handlers.loops.base import Loop, Progress, Tally, check_suits
from jaxcade.handlers.rollout import HostLearner, Rollout


class HostLoop(Loop):
    """This loop trains a learner on an environment that Python steps.

    The learner gets each rollout while the environments run their next step, so that emulation and
    learning share the cores. That lag is always one step: timing never changes a result. A learner
    whose `overlaps` is False gets each rollout before it acts again. One with a `group_size` gets new games
    for each rollout, of which so many in a row begin alike.
    """

    outlives_a_broken_step = True
    _observation: Observation
    _first: np.ndarray

    def __init__(self, env: Environment, learner: HostLearner) -> None:
        super().__init__(env)
        self._own_learner, self._learner = learner, batched(learner)
        self._overlaps = getattr(self._learner, "overlaps", True)
        self._info_keys, self._group_size = getattr(learner, "info_keys", ()), getattr(learner, "group_size", 0)
        check_suits(env, self._learner)
        read_as_trained(env, learner)
        tell(learner, "take_goals", env)
        self._memory = self._learner.prepare(env.spec, env.num_envs)
        self._unlearned: list[Rollout] = []
        self._restart_games()

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each step of all environments, for `steps` more steps or for ever.

        A later call carries on with the same games, as if there had been no pause.
        """
        end = self._end(steps)
        try:
            while self.step < end:
                yield self._advance()
        except GeneratorExit:
            pass
        self._learner.finish_updates()

    def _advance(self) -> Progress:
        if self.env.resets != self._resets:
            self._restart_games()
        elif self._group_size and not self._unlearned:
            self._begin(self.env.start_in_groups(self._group_size, 1 + self.step))
        actions, memory = self._learner.act(self._memory, self._observation, self._first)
        if self.env.wants_values:
            self.env.note_values(*self._learner.latest_values())
        self.env.send(actions)
        self._hand_over()
        try:
            step, self._memory = self.env.receive(), memory
        except BrokenEnvironment:
            tell(self._learner, "forget_last_act")
            raise
        note_statistics(self._own_learner, self.env)
        shaped = step._replace(reward=self.env.shaping(step.reward, self.env.info))
        shaped = shaped._replace(valid=self.env.shaping.counts(step.valid, self.env.info))
        info = {key: self.env.info(key)[None] for key in self._info_keys} or None
        self._unlearned.append(Rollout.of_step(self._observation, self._first, actions, shaped)._replace(info=info))
        self.recent_infos.extend(self.env.final_infos.values())
        if not self._overlaps:
            self._hand_over()
        self._observation, self._first = step.observation, step.ended | ~step.valid
        self.step += int(np.count_nonzero(step.valid))
        return self._progress(Tally(self._scores, self._lengths).add(step, self.env, self.step))

    def _hand_over(self) -> None:
        if len(self._unlearned) >= self._learner.rollout_steps:
            rollout, self._unlearned = Rollout.join(self._unlearned), []
            self._learner.learn(rollout)

    def _restart_games(self) -> None:
        self._begin(self.env.reset())
        if self._group_size:
            self._unlearned, self._observation = [], self.env.start_in_groups(self._group_size, 1 + self.step)

    def _begin(self, observation: Observation) -> None:
        self._observation, self._resets = observation, self.env.resets
        self._first = np.ones(self.env.num_envs, bool)
        self._scores, self._lengths = Tally.blank(self.env.num_envs)

    def get_state(self) -> dict[str, Any]:
        """Returns the state of the loop and of its environment. The learner gives its own."""
        return super().get_state() | {
            "unlearned": [rollout._asdict() for rollout in self._unlearned],
            "games": jax.tree.map(np.array, {name: getattr(self, f"_{name}") for name in _GAMES_IN_FLIGHT}),
            "env": self.env.get_state(),
        }

    def upgrade_state(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns a state of an earlier format version in the present one.

        The games restart if they were played through callbacks that the learner no longer has.
        """
        was_driven = "games" in state and state["games"]["memory"] is None and self._memory is not None
        return super().upgrade_state(state, version) | ({"env": None} if was_driven else {})

    def set_state(self, state: dict[str, Any]) -> None:
        """Restores the loop's state. Games that could not be saved restart, and the learner sees a cut."""
        super().set_state(state)
        self._unlearned = [Rollout(**fields) for fields in state["unlearned"]]
        if state["env"] is None:
            self.env.reseed(self.step)
            self._restart_games()
            return
        self.env.set_state(state["env"])
        note_statistics(self._own_learner, self.env)
        for name in _GAMES_IN_FLIGHT:
            setattr(self, f"_{name}", jax.tree.map(np.array, state["games"][name]))


_GAMES_IN_FLIGHT = ("memory", "observation", "first", "scores", "lengths")
