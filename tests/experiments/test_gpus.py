"""What a GPU needs, as far as a CPU can show it."""

import os
import subprocess
import sys
import weakref

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.experiments.run import gpus
from jaxcade.experiments.sweep.local import _share_of_memory
from jaxcade.handlers import CompiledLoop
from jaxcade.handlers.loops.compiled import loop as compiled
from jaxcade.handlers.loops.compiled.devices import Devices
from jaxcade.handlers.loops.compiled.seeds import MappedLoops
from jaxcade.learners import DQNLearner, PPOLearner
from jaxcade.memory_limit import memory_limit
from jaxcade.networks.layers import backend
from tests.commands import free_port

pytestmark = pytest.mark.brief
CATCH = "jax:tests.jax_toys:Catch"


def python(program, *arguments, **variables):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("count", "lanes", "visible", "fractions"),
    [
        (1, 3, ["4", "4", "4"], ["0.250"] * 3),
        (2, 3, ["4", "7", "4"], ["0.375", None, "0.375"]),
        (2, 1, ["4,7"], [None]),
        (0, 2, [None, None], [None, None]),
    ],
)
def test_a_sweeps_runs_each_get_their_share(monkeypatch, count, lanes, visible, fractions):
    monkeypatch.setattr(gpus, "gpu_count", lambda: count)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    shares, whole = [_share_of_memory(lane, lanes) for lane in range(lanes)], memory_limit()
    assert [each.get("CUDA_VISIBLE_DEVICES") for each in shares] == visible
    assert [each.get("XLA_PYTHON_CLIENT_MEM_FRACTION") for each in shares] == fractions
    for name, value in shares[0].items():
        monkeypatch.setenv(name, value)
    assert 0 < Devices(1, jax.devices("cpu")[:1]).free_bytes() <= whole // lanes


def test_gpus_are_counted_in_another_process(monkeypatch):
    monkeypatch.setattr(gpus, "_has_a_plugin", lambda: True)
    assert gpus.gpu_count.__wrapped__() == sum(each.platform == "gpu" for each in jax.devices())


def test_processes_on_one_machine_take_different_gpus():
    program = (
        "import sys, jax; from jaxcade.experiments.run import cluster, gpus; gpus.gpu_count = lambda: 4;"
        "cluster.join_processes(sys.argv[1], 2, int(sys.argv[2])); print(jax.config.read('jax_cuda_visible_devices'))"
    )
    address = f"127.0.0.1:{free_port()}"
    processes = [python(program, address, index) for index in range(2)]
    assert [each.communicate()[0].split()[-1] for each in processes] == ["0,1", "2,3"]


def test_determinism_is_asked_for_in_words_that_xla_knows(monkeypatch):
    monkeypatch.setattr(gpus, "_has_a_plugin", lambda: True)
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_deterministic_ops=false")
    gpus.ask_for_determinism()
    assert os.environ["XLA_FLAGS"] == "--xla_gpu_deterministic_ops=false"
    monkeypatch.setenv("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
    gpus.ask_for_determinism()
    assert os.environ["XLA_FLAGS"].endswith(" --xla_gpu_deterministic_ops=true")
    assert python("import jax; print(jax.device_count('cpu'))").communicate()[0] == "2\n"


def test_an_asynchronous_worker_leaves_the_gpu_alone():
    program = (
        "import jax; from jaxcade.handlers.loops.asynchronous.processes import become_a_worker;"
        "become_a_worker(); print(jax.default_backend())"
    )
    assert python(program, JAX_PLATFORMS="cuda").communicate()[0] == "cpu\n"


def loop_with_a_replay(seed=0):
    env = envs.make(CATCH, 2, seed=seed)
    return CompiledLoop(env, DQNLearner.for_env(env, seed=seed, replay_capacity=2_468, hidden_units=8), 16)


def test_the_compiled_loop_refuses_a_replay_that_has_no_room(monkeypatch):
    monkeypatch.setattr(Devices, "free_bytes", lambda self: 1000)
    with pytest.raises(ValueError, match="lower replay_capacity"):
        loop_with_a_replay()


def test_resuming_never_holds_two_replays(monkeypatch):
    loop, place, held = loop_with_a_replay(), Devices.place, []
    state = jax.tree.map(lambda each: each.copy() if isinstance(each, np.ndarray) else each, loop.get_state())
    old = weakref.ref(loop._play.replay.store.frames)
    monkeypatch.setattr(Devices, "place", lambda *arguments: held.append(old()) or place(*arguments))
    loop.set_state(state)
    assert held == [None]


def test_seeds_learn_in_the_replays_that_they_stacked():
    mapped = MappedLoops([loop_with_a_replay(seed) for seed in range(2)])
    assert [each.step for each in mapped.advance([0, 1], 16)] == [16, 16]
    (program,) = mapped._programs.values()
    assert all(each.donated for each in jax.tree.leaves(program.args_info[0][0]))


def test_a_gpus_chunk_is_short_unless_it_has_many_copies(monkeypatch):
    monkeypatch.setattr(compiled, "platform", lambda: "gpu")
    assert [compiled.usual_chunk_steps(envs.make(CATCH, copies)) for copies in (8, 2048)] == [4_096, 262_144]


@pytest.mark.parametrize("torso", [None, "attention", "lstm"])
@pytest.mark.parametrize(("precision", "mark"), [("float32", "HIGHEST"), ("bfloat16", "bf16")])
def test_every_product_of_a_network_has_the_precision_asked_for(monkeypatch, request, precision, mark, torso):
    monkeypatch.setattr(backend, "platform", lambda: "gpu")
    request.addfinalizer(jax.clear_caches)
    cnn = PPOLearner.for_env(envs.make(CATCH, 2), precision=precision, torso=torso, network="grid").cnn

    def total(params):
        outputs = cnn.module.apply(cnn.train_state.variables_with(params), np.ones((2, *cnn.inpShape[1:]), np.uint8))
        assert outputs[0].dtype == outputs[1].dtype == np.float32
        return outputs[0].sum() + outputs[1].sum()

    text = jax.jit(jax.grad(total)).trace(cnn.train_state.params).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line or "stablehlo.convolution" in line]
    assert len(products) > 5 and all(mark in line for line in products)
    assert all(each.dtype == np.float32 for each in jax.tree.leaves(cnn.train_state.params))
