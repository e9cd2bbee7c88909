"""A broken environment is named, and an odd one that is whole is not."""

import sys

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from jaxcade import envs
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.envs.functional.base import static
from jaxcade.handlers import CompiledLoop, HostLoop, evaluate
from jaxcade.learners import PPOLearner
from tests.toys import Counter, Scripted

pytestmark = pytest.mark.brief
SPACE = spaces.Dict(eye=spaces.Box(0, 255, (6, 6), np.uint8), speed=spaces.Box(-9, 9, (2,)), room=spaces.Discrete(3))
WHOLE = {"eye": np.zeros((6, 6), np.uint8), "speed": np.zeros(2, np.float32), "room": 0}


class Lamp(gymnasium.Env):
    observation_space, action_space = SPACE, spaces.Discrete(2)

    def __init__(self, third_step):
        self.third_step, self.steps = third_step, 0

    def reset(self, *, seed=None, options=None):
        return WHOLE, {}

    def step(self, action):
        self.steps += 1
        return self.third_step() if self.steps == 3 else (WHOLE, 0.0, False, False, {})


def seeing(**parts):
    return lambda: (WHOLE | parts, 0.0, False, False, {})


ADAPTERS = {
    "copies": lambda game: envs.make(game, 2),
    "wrapped": lambda game: envs.make(lambda: wrappers.TimeLimit(game(), 100), 2),
    "vector": lambda game: envs.make(SyncVectorEnv([game] * 2)),
}


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(
    ("third_step", "message"),
    [
        (
            seeing(eye=np.zeros((6, 5), np.uint8)),
            r"eye has the shape \(6, 5\), and its space expects the shape \(6, 6\)",
        ),
        (seeing(speed=np.zeros(1)), r"speed has the shape \(1,\)"),
        (seeing(speed=None), "speed is a NoneType"),
        (seeing(eye=np.full((6, 6), 0.5)), "eye has the dtype float64, and its space expects uint8"),
        (seeing(eye=np.full((6, 6), 300)), "eye has the dtype int64, and its space expects uint8"),
        (seeing(room=3), r"room holds 3, and its space expects one of Discrete\(3\)"),
        (seeing(speed=np.array([0, np.nan])), "speed holds NaN"),
        (seeing(speed=np.array([0, -np.inf])), "speed holds infinity"),
        (lambda: ({"eye": WHOLE["eye"]}, 0.0, False, False, {}), "lacks speed"),
        (lambda: (WHOLE, 0.0, False, {}), r"step must return \(observation, reward, terminated, truncated, info\)"),
        (lambda: (WHOLE, np.inf, False, False, {}), "reward is NaN or infinite"),
        (lambda: (WHOLE, [1, 2], False, False, {}), "step must return"),
        (lambda: sys.exit(0), r"called sys.exit\(0\)"),
    ],
)
def test_a_fault_gets_the_name_the_step_and_what_was_expected(adapter, third_step, message):
    env = ADAPTERS[adapter](lambda: Lamp(third_step))
    with pytest.raises(BrokenEnvironment, match=f"^Lamp is broken at its step 3: .*{message}"):
        evaluate(env, Scripted(), 1)


@pytest.mark.parametrize("step", [(WHOLE, 0.0, False, {"lit": 1}, False), (WHOLE, False, 1.5, False, {})])
def test_values_in_another_order_are_named(step):
    with pytest.raises(BrokenEnvironment, match="must be a single bool"):
        evaluate(envs.make(lambda: Lamp(lambda: step)), Scripted(), 1)


def test_the_old_step_is_named_under_a_users_wrapper_too():
    with pytest.raises(BrokenEnvironment, match=r"step 3: .*step must return"):
        evaluate(envs.make(lambda: Monitor(Lamp(lambda: (WHOLE, 0.0, False, {})))), Scripted(), 1)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_error_in_the_environments_own_code_keeps_its_kind(adapter):
    with pytest.raises(KeyError, match="bulb"):
        evaluate(ADAPTERS[adapter](lambda: Lamp(lambda: {}["bulb"])), Scripted(), 1)


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("reset", [lambda self, **_: WHOLE, lambda self: (WHOLE, {})])
def test_the_old_reset_is_named(adapter, reset):
    with pytest.raises(BrokenEnvironment, match=r"before its first step: .*reset \(observation, info\)"):
        ADAPTERS[adapter](lambda: type("Old", (Lamp,), {"reset": reset})(None)).reset()


class JaxLamp(JaxEnv):
    later: object = static()
    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.Discrete(2)

    def init(self, key):
        return jnp.float32(0), Info.of(jnp.zeros(2))

    def step(self, steps, action):
        return self.later(steps + 1)


@pytest.mark.parametrize("loop", [HostLoop, CompiledLoop])
@pytest.mark.parametrize(
    ("later", "message"),
    [
        (lambda steps: (steps, Info.of(jnp.zeros(3))), r"1: .*shape \(3,\), and was float32 of shape \(2,\)"),
        (lambda steps: (jnp.zeros(2), steps, 0.0, False), r"1: step must return \(state, Info"),
        (lambda steps: (steps, Info.of(jnp.zeros(2), jnp.ones(1))), "1: its reward and its flags must each be"),
        (lambda steps: (steps, Info.of({"eye": steps})), "1: its observation must be arrays in the form of Box"),
        (lambda steps: sys.exit(), r"1: it called sys.exit"),
        (lambda steps: (steps, Info.of(jnp.ones(2) / (steps - 3))), "3: its observation holds.* infinity"),
        (lambda steps: (steps, Info.of(jnp.zeros(2), 0 / (steps - 3))), "3: its reward is NaN"),
    ],
)
def test_a_fault_of_a_jax_environment_is_named_under_both_loops(loop, later, message):
    with pytest.raises(BrokenEnvironment, match=f"^JaxLamp is broken at its step {message}"):
        env = envs.make(JaxLamp(later), 2)
        list(loop(env, PPOLearner.for_env(env, hidden_units=4, rollout_steps=4)).run(16))


@pytest.mark.parametrize("loop", [HostLoop, CompiledLoop])
def test_a_jax_observation_outside_its_discrete_space_is_named(loop):
    class Climber(JaxLamp):
        observation_space = spaces.Discrete(3)

        def init(self, key):
            return jnp.int32(0), Info.of(jnp.int32(0))

    env = envs.make(Climber(lambda steps: (steps, Info.of(steps))), 2)
    with pytest.raises(BrokenEnvironment, match=r"step 3: .*outside its discrete space"):
        list(loop(env, PPOLearner.for_env(env, hidden_units=4, rollout_steps=4)).run(16))


class Moody(Counter):
    """Its `info` changes type from step to step and from copy to copy."""

    def step(self, action):
        mood = [1, "good", {"deep": 1}, np.zeros(2), np.zeros(3), None][(self.t + self.name) % 6]
        return *super().step(action)[:4], {"mood": mood, "episode": self.episode}


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_an_info_that_changes_its_type_does_no_harm(mode):
    games = [lambda name=name: Moody(name) for name in range(6)]
    env = envs.make(SyncVectorEnv(games, autoreset_mode=mode)) if mode else envs.make(lambda: games.pop()(), 6)
    assert evaluate(env, Scripted(), 6).scores == [10] * 6


def scaled(game):
    return wrappers.NormalizeReward(wrappers.RecordEpisodeStatistics(game))


class EachLife(gymnasium.Wrapper):
    """Ends an episode in the middle of a game, as Atari's usual wrapper does at a lost life."""

    is_over = True

    def reset(self, **options):
        return self.env.reset(**options) if self.is_over else (self.unwrapped.observe(), {})

    def step(self, action):
        observation, reward, self.is_over, truncated, info = self.env.step(action)
        return observation, reward, self.is_over or self.unwrapped.t == 3, truncated, info


class Monitor(gymnasium.Wrapper):
    def step(self, action):
        observation, _, terminated, truncated, _ = self.env.step(action)
        return observation, 0.5, terminated, truncated, {"episode": {"r": 10, "l": 4}} if terminated else {}


@pytest.mark.parametrize(
    "build",
    [
        lambda: envs.make(lambda: scaled(Counter()), 2),
        lambda: envs.make(lambda: wrappers.TimeLimit(scaled(Counter(length=99)), 4), 2),
        lambda: envs.make(lambda: EachLife(scaled(Counter())), 2),
        lambda: envs.make(lambda: Monitor(Counter()), 2),
        *(
            lambda mode=mode: envs.make(SyncVectorEnv([lambda: scaled(Counter())] * 2, autoreset_mode=mode))
            for mode in AutoresetMode
        ),
        *(
            lambda mode=mode: envs.make(
                wrappers.vector.TransformReward(
                    wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([Counter] * 2, autoreset_mode=mode)), np.sqrt
                )
            )
            for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)
        ),
        lambda: envs.make(wrappers.vector.DictInfoToList(SyncVectorEnv([lambda: Monitor(Counter())] * 2))),
        lambda: envs.make(SyncVectorEnv([lambda: wrappers.TimeLimit(scaled(Counter(length=99)), 4)] * 2)),
    ],
)
def test_a_score_is_the_raw_return_of_a_whole_game(build):
    assert evaluate(build(), Scripted(), 4).scores == [10] * 4
    env = build()
    steps = HostLoop(env, PPOLearner.for_env(env, hidden_units=4)).run(24)
    assert [episode[1:] for progress in steps for episode in progress.episodes] == [(10, 4)] * 6


@pytest.mark.parametrize("mode", [None, "SameStep", "NextStep"])
@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_only_a_terminal_observation_may_lie_outside_a_discrete_space(mode, ending):
    class Corridor(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.place = 0
            return 0, {}

        def step(self, action):
            self.place += 1
            return self.place, 0.0, *(self.place == 2 and ending == each for each in ("terminated", "truncated")), {}

    env = envs.make(gymnasium.vector.SyncVectorEnv([Corridor], autoreset_mode=mode) if mode else Corridor)
    env.reset()
    env.step([0])
    if ending == "terminated":
        assert env.step([0]).successor.tolist() == [[0, 0]]
    else:
        with pytest.raises(BrokenEnvironment, match="holds 2"):
            env.step([0])
