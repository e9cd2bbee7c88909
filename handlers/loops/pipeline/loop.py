"""The host loop as a pipeline. Frames go to the device once, as they are, and only actions come back."""

from collections.abc import Generator, Sequence
from typing import Any

import jax
import numpy as np
from flax import serialization

from jaxcade.envs.base import Environment
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.groups import split_rows
from jaxcade.handlers.as_trained import note_statistics, read_as_trained
from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.loops.base import Episode, Loop, Progress, Tally, check_suits
from jaxcade.handlers.loops.compiled.devices import MOST_MEMORY_SHARE
from jaxcade.handlers.loops.on_devices import hand_back, new_replay, sources_of
from jaxcade.handlers.loops.pipeline.group import Group
from jaxcade.handlers.loops.pipeline.programs import Programs, outcomes_of
from jaxcade.handlers.loops.pipeline.roles import Roles
from jaxcade.handlers.overrides import UnsuitableLoop
from jaxcade.networks.keys import fold_in
from jaxcade.networks.optimizer import snapshot
from jaxcade.networks.types import Saved, Tree

_ACTING_KEYS = np.int32(2**30)
"""The groups' acting keys are folded in from this index on, beyond those that any algorithm takes."""


class PipelinedLoop(Loop):
    """This loop trains a learner on any environment, with its state and its replay on the devices.

    The environment's groups take turns: one plays while the other is acted on, and both play while the learner learns.
    A step is chosen by weights that have learned from all whole rollouts but the step before it. With several devices
    they are one rollout older still, as some act while the others learn. Timing never changes a result.

    Args:
        chunk_steps: Steps between yields, in whole rollouts. It never changes what is played or learned.
        devices: All of `jax.local_devices()` if None.
        memory_share: A replay that needs more than this of their free memory is refused.
    """

    outlives_a_broken_step = True
    _programs: Programs | None = None
    _resets: int | None
    """This is the environment's count of resets as the present games began. It is None once those are broken."""

    def __init__(
        self,
        env: Environment,
        learner: Any,
        chunk_steps: int | None = None,
        *,
        devices: Sequence[Any] | None = None,
        memory_share: float = MOST_MEMORY_SHARE,
    ) -> None:
        _check_pipelines(env, learner)
        if env.wants_values:
            raise UnsuitableLoop("the pipeline cannot rank levels by errors; rank them by outcomes")
        if env.shaping.replayed_only:
            raise UnsuitableLoop("the pipeline learns from every game; leave out replayed_only, or use another loop")
        if learner.info_keys:
            raise UnsuitableLoop(
                f"{type(learner).__name__} has info_keys, which the pipeline cannot read; use the host loop"
            )
        check_suits(env, learner)
        if chunk_steps is not None and chunk_steps < 1:
            raise ValueError(f"chunk_steps must be at least 1, not {chunk_steps}")
        super().__init__(env)
        self._learner, self._chunk_steps = learner, chunk_steps or usual_chunk_steps(env)
        self._sizes = [group.num_envs for group in env.groups]
        self.roles = Roles(self._sizes, devices)
        read_as_trained(env, learner)
        memories = split_rows(learner.prepare(env.spec, env.num_envs), self._sizes)
        keys = [fold_in(learner.cnn.key, _ACTING_KEYS + np.int32(index)) for index in range(len(memories))]
        self._groups = list(map(Group, env.groups, self.roles.acting, memories, keys))
        replay = new_replay(learner, env.spec, env.num_envs)
        self.roles.learners.check_room(replay, memory_share)
        self._shardings = self.roles.learners.shardings(replay)
        self._replay = self.roles.learners.place(replay, self._shardings)
        self._policies: list[Tree] = []
        """Each group has its copy of the policy here, where acting has devices of its own."""
        self._episodes: list[Episode] = []
        """These episodes have not been reported yet. After a broken step they wait for the next chunk."""
        self._restart_games()

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each chunk, for `steps` more steps, rounded up to a whole rollout, or for ever."""
        end = self._end(steps)
        while self.step < end:
            size = self._learner.rollout_steps * self.env.num_envs
            chunk = max(self._chunk_steps // size, 1) * size
            yield self._advance(min(end, (self.step // chunk + 1) * chunk))

    def _advance(self, end: float) -> Progress:
        if self.env.resets != self._resets:
            self._restart_games()
        programs, learners = self.programs, self.roles.learners
        lent = learners.place((self._learner.state.changed(replay=None), self._learner.cnn.key), learners.whole)
        self._state, self._key = snapshot(lent)  # learning overwrites it, and the learner keeps the last sound one
        try:
            if self.roles.are_apart and not self._policies:
                self._send_policy(programs.algorithm.policy(self._state))
            for group, policy in zip(self._groups, self._acting(programs), strict=True):
                if not group.has_acted:
                    group.turn(programs.act, policy)
            while self.step < end:
                self._episodes += self._round(programs)
            for group in self._groups:
                group.wait()
        except BrokenEnvironment:
            self._resets = None
            self._hand_back()
            raise
        self._hand_back()
        episodes, self._episodes = self._episodes, []
        return self._progress(episodes)

    def _round(self, programs: Programs) -> list[Episode]:
        """Plays a rollout, and starts learning from it without waiting."""
        seen, outcomes, episodes, steps = [], [], [], self.step
        policies, learners = self._acting(programs), self.roles.learners
        for _ in range(self._learner.rollout_steps):
            rows, columns = [], []
            for group, policy, tally in zip(self._groups, policies, self._tallies, strict=True):
                step = group.wait()
                steps += int(np.count_nonzero(step.valid))
                episodes += tally.add(step, group.env, steps)
                self.recent_infos.extend(group.env.final_infos.values())
                rows.append(group.turn(programs.act, policy))
                columns.append(outcomes_of(step, self.env.shaping(step.reward, group.env.info)))
            seen.append(jax.device_put(rows, learners.by_lane) if self.roles.are_apart else rows)
            outcomes.append(np.concatenate(columns, 1))
        if self.roles.are_apart:
            self._send_policy(programs.algorithm.policy(self._state))
        inputs = self._state, self._replay, self._key, seen, jax.device_put(np.stack(outcomes), learners.whole)
        self._state, self._replay, self._key = programs.learn(*inputs)
        self.step = steps
        return episodes

    def _acting(self, programs: Programs) -> list[Tree]:
        return self._policies or [programs.algorithm.policy(self._state)] * len(self._groups)

    def _send_policy(self, policy: Tree) -> None:
        copies = {device: jax.device_put(policy, device) for device in set(self.roles.acting)}
        self._policies = [copies[device] for device in self.roles.acting]

    def _hand_back(self) -> None:
        hand_back(self._learner, self._state, self._key)
        note_statistics(self._learner, self.env)

    @property
    def programs(self) -> Programs:
        """Returns the programs for the learner as it is now: a change of its settings compiles others."""
        sources = sources_of(self._learner, self.env.spec)
        if self._programs is None or self._programs.sources != sources:
            self._programs = Programs(self._learner, self.roles, self._shardings, sources)
        return self._programs

    def _restart_games(self) -> None:
        for group, observation in zip(self._groups, split_rows(self.env.reset(), self._sizes), strict=True):
            group.start(observation)
        self._resets = self.env.resets
        self._tallies = list(map(Tally.blank, self._sizes))

    # State

    def get_state(self) -> Saved:
        """Returns the loop's state, with the replay and the games, in a form that suits any number of devices.

        The learner gives its own state.
        """
        is_whole = self._resets == self.env.resets
        arrays = {"replay": self._replay, "policy": self._policies[0] if self._policies else None}
        return super().get_state() | {
            **serialization.to_state_dict(jax.device_get(arrays)),
            "groups": [group.get_state() for group in self._groups] if is_whole else [],
            "episodes": list(map(tuple, self._episodes)),
            "tallies": [tuple(map(np.array, tally)) for tally in self._tallies],
            "env": self.env.get_state() if is_whole else None,
        }

    def upgrade_state(self, state: Saved, version: int) -> Saved:
        groups = [
            each | {"holds": blank_holds(size)}
            for each, size in zip(state.get("groups", ()), self._sizes, strict=False)
        ]
        return super().upgrade_state(state, version) | {"groups": groups}

    def set_state(self, state: Saved) -> None:
        """Restores the loop's state. Games that could not be saved restart, and the learner sees a cut."""
        shapes = [
            jax.tree.map(np.shape, each) for each in (state.get("replay"), serialization.to_state_dict(self._replay))
        ]
        if len(state.get("tallies", ())) != len(self._groups) or shapes[0] != shapes[1]:
            raise ValueError("this state is from another loop or learner, or from other groups of environments")
        super().set_state(state)
        replay = serialization.from_state_dict(self._replay, state["replay"])
        del self._replay  # there may be no room for both
        self._replay = self.roles.learners.place(replay, self._shardings)
        self._policies, self._episodes = [], [Episode(*each) for each in state["episodes"]]
        if state["policy"] and self.roles.are_apart:
            policy = self._learner.algorithm.policy(self._learner.state)
            self._send_policy(serialization.from_state_dict(policy, state["policy"]))
        for group, saved in zip(self._groups, state["groups"], strict=False):
            group.set_state(saved)
        if state["env"] is None:
            self.env.reseed(self.step)
            self._restart_games()
            return
        self.env.set_state(state["env"])
        note_statistics(self._learner, self.env)
        self._tallies = [Tally(*map(np.array, each)) for each in state["tallies"]]


def _check_pipelines(env: Environment, learner: Any) -> None:
    if not getattr(learner, "tolerates_lag", False):
        raise UnsuitableLoop(
            f"{type(learner).__name__} cannot learn a step behind its play, as dqn, prioritized, novelty, pqn, ppo, "
            "pupo, sac and reppo can; use the host loop"
        )
    sources_of(learner, env.spec)


def usual_chunk_steps(env: Environment) -> int:
    """Returns the default number of steps in a chunk.

    They are few enough to answer Ctrl-C within seconds, and enough that the pause between chunks does not show.
    """
    return env.num_envs * (512 if env.spec.atari and jax.default_backend() != "cpu" else 64)
