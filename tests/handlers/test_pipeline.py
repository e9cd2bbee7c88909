import functools
import itertools
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.groups import Groups
from jaxcade.handlers import HostLoop, PipelinedLoop, Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.handlers.loops.pipeline.roles import Roles
from jaxcade.learners import (
    PPO,
    DQNLearner,
    DQNSettings,
    EvolutionLearner,
    NoveltyLearner,
    PPOLearner,
    PQNLearner,
    PrioritizedExperienceLearner,
)
from jaxcade.learners.settings.presets import RunSize
from jaxcade.networks.layers import backend
from tests.every_learner import exhaustive_but
from tests.toys import Catch, Chatty, Counter, Poisoned, catch_score

pytestmark = pytest.mark.slow

LARGE = DQNLearner, PrioritizedExperienceLearner, PPOLearner, PQNLearner
SMALL = {"hidden_units": 16, "warmup_steps": 40}


def two_groups(game, each=2):
    return Groups([envs.make(game, each, seed=seed) for seed in range(2)])


def weights(learner):
    return jax.tree.map(np.array, learner.cnn.train_state)


@pytest.mark.parametrize("kind", exhaustive_but([DQNLearner, PPOLearner], LARGE))
def test_the_large_preset_learns_to_catch(kind, tmp_path):
    env = two_groups(Catch, 16)
    learner = kind.for_env(env, "large", hidden_units=64)
    list(PipelinedLoop(env, learner).run(16_000 if learner.rollout_steps == 1 else 80_000))
    learner.save(tmp_path / "weights.safetensors")
    assert catch_score(kind.for_env(env, "large", load=tmp_path / "weights.safetensors")) > 0.6


@pytest.mark.brief
@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_the_learner_gets_the_rollouts_that_the_host_loop_gives(mode):
    got = []

    @dataclass(frozen=True, kw_only=True)
    class Noting(PPO):
        def learn(self, state: State, rollout: Rollout, key) -> State:
            jax.debug.callback(got.append, rollout._replace(action=None, extras=None), ordered=True)
            return state

    class Noter(PPOLearner):
        algorithm_class = Noting

    def rollouts(loop):
        def vector(names):
            games = [lambda name=name: Counter(name, 2 + name, ("terminated", "truncated")[name % 2]) for name in names]
            return envs.make(gymnasium.vector.SyncVectorEnv(games, autoreset_mode=mode))

        env = Groups([vector([1, 2]), vector([3, 4, 5])])
        loop = loop(env, Noter.for_env(env, rollout_steps=7, **SMALL))
        games = [game[1:] for progress in loop.run(100) for game in progress.episodes]
        jax.effects_barrier()
        return jax.device_get([got.pop(0) for _ in list(got)][:2]), games[:12]

    np.testing.assert_equal(rollouts(PipelinedLoop), rollouts(HostLoop))


@pytest.mark.brief
@pytest.mark.parametrize("kind", [PrioritizedExperienceLearner, NoveltyLearner, PPOLearner])
def test_neither_chunks_nor_timing_change_a_result(kind):
    class Erratic(Catch):
        def step(self, action):
            time.sleep(0.002 * (time.perf_counter_ns() % 7 == 0))
            return super().step(action)

    def trained(game, chunk_steps):
        env = two_groups(game)
        learner = kind.for_env(env, **SMALL)
        games = [game for each in PipelinedLoop(env, learner, chunk_steps).run(1280) for game in each.episodes]
        assert learner.cnn.updates > 10 and len(games) == 4 * (320 // 6)
        return games, weights(learner)

    np.testing.assert_equal(trained(Catch, 1), trained(Erratic, 1000))


@pytest.mark.parametrize("kind", LARGE)
def test_a_steady_step_moves_only_frames_and_actions(kind, monkeypatch):
    moved = {"device_put": [], "device_get": []}

    def watch(name, move):
        def watched(tree, *arguments, **options):
            moved[name] += [(part.dtype.name, part.shape) for part in jax.tree.leaves(tree)]
            return move(tree, *arguments, **options)

        monkeypatch.setattr(jax, name, watched)

    with envs.make("pong", 4, groups=2) as env:
        own = {"replay_capacity": 400, "update_period_steps": 4} if kind in LARGE[:2] else {"rollout_steps": 2}
        learner = kind.for_env(env, "large", hidden_units=16, warmup_steps=8, batch_size=4, **own)
        loop = PipelinedLoop(env, learner)
        list(loop.run(64))
        programs, ticks = loop.programs, learner.rollout_steps
        for name in moved:
            watch(name, getattr(jax, name))
        with jax.transfer_guard("disallow"):
            loop._round(programs)
    frames, first, outcomes = ("uint8", (2, 84, 84)), ("bool", (2,)), ("float32", (ticks, 5, 4))
    assert moved == {
        "device_put": [frames, first] * 2 * ticks + [outcomes],
        "device_get": [("int32", (2,))] * 2 * ticks,
    }
    assert loop._state.network.updates > learner.cnn.updates > 0


@pytest.mark.parametrize("kind", LARGE)
def test_the_large_presets_programs_lower_for_cuda(kind, monkeypatch, request):
    lowered = []

    def export(program, *arguments):
        lowered.append(jax.export.export(program, platforms=["cuda"])(*arguments).mlir_module())
        return jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), jax.eval_shape(program, *arguments))

    with envs.make("pong", 2, groups=2) as env:
        own = {"replay_capacity": 400} if kind in LARGE[:2] else {"rollout_steps": 1}
        loop = PipelinedLoop(env, kind.for_env(env, "large", precision="bfloat16", **own))
        programs = loop.programs
        monkeypatch.setattr(backend, "platform", lambda: "gpu")
        request.addfinalizer(jax.clear_caches)
        for name in "act", "learn":
            monkeypatch.setattr(programs, name, functools.partial(export, getattr(programs, name)))
        list(loop.run(1))
    for module in lowered[0], lowered[-1]:
        assert "stablehlo.convolution" in module and "bf16" in module and "jaxcade_" not in module
    assert "stablehlo.while" in lowered[-1]


def test_some_devices_act_while_the_others_learn():
    def roles(count, sizes=(8, 8)):
        chosen = Roles(sizes, jax.devices() * count)
        return len(chosen.learning), chosen.are_apart

    assert [roles(count) for count in (1, 2, 3, 4, 8)] == [(1, False), (1, True), (2, True), (2, True), (4, True)]
    assert roles(4, (9, 6)) == (3, True)


def test_on_four_devices_batches_are_split_and_a_resumed_run_is_the_same(tmp_path):
    done = subprocess.run([sys.executable, "-m", "tests.handlers.on_four_devices"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["DQNLearner", "PPOLearner"]), done.stderr


@pytest.mark.brief
def test_a_broken_game_leaves_a_state_that_goes_on():
    def started():
        env = two_groups(Poisoned)
        return PipelinedLoop(env, learner := DQNLearner.for_env(env, **SMALL)), learner

    loop, learner = started()
    with pytest.raises(BrokenEnvironment, match="step 300"):
        list(loop.run())
    assert loop.step == learner.state.steps == 4 * 299
    again, other = started()
    other.set_state(learner.get_state())
    again.set_state(loop.get_state())
    games = [game for progress in again.run(400) for game in progress.episodes]
    assert sum(game.step <= 4 * 299 for game in games) + 4 * (256 // 6) == 4 * (299 // 6)  # those of the broken chunk
    assert other.cnn.updates == (4 * 299 + 400 - 40) // 8


@pytest.mark.brief
def test_a_change_of_settings_between_chunks_takes_effect():
    env = envs.make(Catch, 4)
    learner = DQNLearner.for_env(env, **SMALL)
    chunks = PipelinedLoop(env, learner, 100).run()
    next(chunks)
    learner.settings, before = learner.settings.replace(update_period_steps=2), learner.cnn.updates
    next(chunks)
    assert 50 <= learner.cnn.updates - before <= 53


@pytest.mark.parametrize(("kind", "message"), [(EvolutionLearner, "a step behind"), (Chatty, "overrides game_over")])
def test_a_learner_that_it_would_mistrain_is_refused(kind, message):
    env = envs.make(Catch)
    with pytest.raises(ValueError, match=message):
        PipelinedLoop(env, kind.for_env(env))


@pytest.mark.brief
def test_a_large_run_says_where_its_replay_is_and_takes_the_host_where_there_is_no_room(
    tmp_path, monkeypatch, capsys, caplog
):
    folders = (tmp_path / str(index) for index in itertools.count())

    def loop_of(**settings):
        jaxcade.train("dqn", "gym:tests.toys:Catch-v0", steps=64, out=(out := next(folders)), **SMALL, **settings)
        return tomllib.loads(Path(out, "config.toml").read_text())["loop"]

    assert loop_of(preset="large") == "pipeline" and "cpu:0, which keeps the replay" in capsys.readouterr().err
    monkeypatch.setattr("jaxcade.handlers.loops.compiled.devices.Devices.free_bytes", lambda self: 1000)
    assert loop_of(preset="large") == "host" and "replay on the host" in caplog.text
    with pytest.raises(ValueError, match="free some"):
        loop_of(loop="pipeline")
    assert "--preset large" not in capsys.readouterr().err
    monkeypatch.setattr("jaxcade.experiments.run.startup_notes.platform", lambda: "gpu")
    assert loop_of() == "host" and "To use this GPU, add: --preset large" in capsys.readouterr().err
    assert loop_of(preset="fast") == "host" and "--preset large" not in capsys.readouterr().err


@pytest.mark.parametrize(("cores", "games"), [(2, 32), (16, 128), (200, 256)])
def test_the_large_preset_sizes_its_games_by_the_cores(monkeypatch, cores, games):
    monkeypatch.setattr("jaxcade.learners.settings.presets.core_count", lambda: cores)
    assert DQNSettings.run_size(RunSize(16, 1000), "large", "other", {}) == (games, 10_000)


@pytest.mark.brief
def test_it_evaluates_as_often_as_it_is_asked(tmp_path):
    run = jaxcade.train(
        "dqn", "gym:tests.toys:Catch-v0", loop="pipeline", steps=400, eval_every=200, out=tmp_path, **SMALL
    )
    assert (run.path / "metrics.jsonl").read_text().count("eval_score") == 2
