import functools
import os
import platform
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcade
from jaxcade.networks import CNN, CNNSettings
from jaxcade.networks.kernels import library
from jaxcade.networks.kernels.convolution import Frames, Options, convolve, convolve_plainly
from jaxcade.networks.kernels.matmul import matmul


@functools.cache
def can_build():
    """By the compiler alone, so that no fault in our sources can pass for a lack in the machine."""
    try:
        native = [] if platform.machine() in library._ARM else ["-march=native"]
        command = [os.environ.get("CXX") or "c++", *native, "-dM", "-E", "-x", "c++", os.devnull]
        macros = subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return False
    return "__aarch64__" in macros or ("__AVX2__" in macros and "__FMA__" in macros)


@pytest.fixture
def kernels():
    if not can_build() or os.environ.get("JAXCADE_KERNELS") == "0" or jax.devices() != jax.devices("cpu")[:1]:
        pytest.skip("needs a C++ compiler, and one CPU device with AVX2 or ARM")
    if not library.has_kernels():
        try:
            library._compiled()
        except subprocess.CalledProcessError as error:
            pytest.fail(f"the kernels do not compile:\n{error.stderr.decode()}")
        pytest.fail("the kernels do not load")


def assert_close(ours, plain):
    for each, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(each, expected, atol=2e-5 * max(np.abs(expected).max(), 1e-6))


def with_gradients(function, argnums, *arguments):
    def total(*arguments):
        y = function(*arguments)
        return (y * jnp.cos(jnp.arange(y.size)).reshape(y.shape)).sum(), y

    return jax.jit(jax.grad(total, argnums, has_aux=True))(*arguments)


def like_a_game(rng, shape, draw):
    """One background, on which each image has a few numbers of its own. Some have none."""
    images = np.repeat(draw((1, *shape[1:])), shape[0], 0)
    return np.where(rng.random(shape) < rng.choice([0.5, 2, 1000]) / images[0].size, draw(shape), images)


@pytest.mark.parametrize("seed", range(24))
def test_any_convolution_and_its_gradients_agree_with_xlas(kernels, seed):
    check_a_convolution(seed)


def check_a_convolution(seed):
    rng = np.random.default_rng(seed)
    size, stride, features = int(rng.choice([1, 2, 3, 4, 8, 9])), int(rng.integers(1, 5)), 16 * int(rng.integers(1, 6))
    batch, sides = int(rng.integers(1, 12)), size + rng.integers(0, 18, 2)
    margins = (rng.integers(0, size, 4) * rng.integers(2)).tolist()
    options = Options(size, stride, *margins, int(rng.integers(1, batch + 1)), bool(rng.integers(4)))
    if seed % 2:
        stack, colours = int(rng.integers(1, 5)), int(rng.choice([1, 1, 3, 11]))
        values = like_a_game(rng, (batch, stack, *sides, colours), lambda shape: rng.integers(0, 256, shape, np.uint8))
        mean = 255 * rng.random((rng.choice([1, 1, batch]), *sides, colours), np.float32)
        images, channels, argnums = Frames(values, mean, np.float32(0.02)), stack * colours, (1, 2)
    else:
        channels, argnums = 16 * int(rng.integers(1, 4)), (0, 1, 2)
        images = like_a_game(rng, (batch, *sides, channels), lambda shape: rng.standard_normal(shape, np.float32))
    weights = [rng.standard_normal(shape, np.float32) for shape in ((size, size, channels, features), features)]

    forms = (functools.partial(form, options) for form in (convolve, convolve_plainly))
    assert_close(*(with_gradients(form, argnums, images, *weights) for form in forms))


PRODUCTS = [(1, 3136, 512), (32, 544, 448), (70, 1601, 16), (5, 1, 1216)]


@pytest.mark.parametrize("shape", PRODUCTS)
def test_a_product_and_its_gradients_agree_with_xlas(kernels, shape):
    check_a_product(shape)


def check_a_product(shape):
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal(shape[:2], np.float32), rng.standard_normal(shape[1:], np.float32)
    x *= rng.random(x.shape) < 0.4
    assert_close(*(with_gradients(form, (0, 1), x, weights) for form in (matmul, jnp.matmul)))


def network(body, shape=(None, 4, 44, 48), **options):
    settings = CNNSettings(network=body, initializer="lecun", input_scaling=options.pop("input_scaling", "255"))
    cnn, rng = CNN(shape, 3, settings=settings, seed=0, **options), np.random.default_rng(0)
    stacks = like_a_game(rng, (33, *shape[1:]), lambda shape: rng.integers(0, 256, shape, np.uint8))
    if settings.input_scaling == "centred":
        cnn.calibrate(stacks[:, 0] // 2)
    return cnn.train_state, lambda params, stacks=stacks: cnn.module.apply(state_of(cnn, params), stacks)


def state_of(cnn, params):
    return cnn.train_state.variables_with(params)


def both_forms(monkeypatch, compute):
    ours = compute()
    monkeypatch.setenv("JAXCADE_KERNELS", "0")
    return ours, compute()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("pooled", {"input_scaling": "centred"}),
        ("nature", {}),
        ("mlp", {"input_scaling": "centred", "shape": (None, 2, 10, 10, 4)}),
        ("legacy", {"untie_biases": True}),
        ("impala", {"shape": (None, 2, 10, 9, 3)}),
    ],
)
def test_a_whole_network_is_the_same_without_them(kernels, monkeypatch, body, options):
    state, values = network(body, **options)

    def compute():
        return "jaxcade_" in str(jax.make_jaxpr(lambda x: values(x))(state.params)), with_gradients(
            values, 0, state.params
        )

    (uses, ours), (still_uses, plain) = both_forms(monkeypatch, compute)
    assert uses and not still_uses
    assert_close(ours, plain)


def test_they_can_be_mapped_over_weights_and_differentiated_twice(kernels, monkeypatch):
    state, values = network("nature")
    population = jax.tree.map(lambda each: jnp.stack([each, each / 2]), state.params)

    def steepness(params):
        return sum((each**2).sum() for each in jax.tree.leaves(jax.grad(lambda x: values(x).mean())(params)))

    assert_close(*both_forms(monkeypatch, lambda: jax.jit(jax.vmap(jax.grad(steepness)))(population)))


def test_weights_that_are_not_finite_show_in_the_values(kernels):
    state, values = network("nature")
    for layer in state.params:
        spoiled = state.params | {layer: jax.tree.map(lambda each: each * jnp.nan, state.params[layer])}
        assert np.isnan(jax.jit(values)(spoiled)).all(), layer


@pytest.mark.parametrize("compiler", ["no-such-compiler", shutil.which("false")])
def test_without_a_working_compiler_the_plain_form_serves(tmp_path, compiler):
    program = (
        "import numpy as np; from jaxcade.networks import CNN; from jaxcade.networks.kernels import library;"
        "print(CNN((None, 4, 84, 84), 3).get_output(np.ones((1, 4, 84, 84), np.uint8)).shape, library.has_kernels())"
    )
    environment = os.environ | {"CXX": compiler, "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(1, 3) False\n", "")


def test_a_library_that_is_built_needs_no_compiler(kernels, monkeypatch):
    built = library._compiled()
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert library._compiled() == built


@pytest.mark.brief
def test_a_run_without_them_says_so_in_one_line(monkeypatch, tmp_path, capsys):
    def lines_of(env):
        jaxcade.train("dqn", env, steps=8, eval_episodes=1, out=tmp_path / env[-9:], replay_capacity=100)
        return [line for line in capsys.readouterr().err.splitlines() if "kernels" in line]

    monkeypatch.setattr(library, "_register", library._register.__wrapped__)
    monkeypatch.setattr(library, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setenv("CXX", "no-such-compiler")
    (line,) = lines_of("gym:tests.toys:Catch-v0")
    assert "no-such-compiler" in line and "g++ or clang++" in line
    assert not lines_of("gym:CartPole-v1")


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_library_is_built_again(kernels, monkeypatch, tmp_path, share):
    sound, builds = library._compiled(), []
    monkeypatch.setattr(library, "_compile", lambda *arguments: builds.append(shutil.copy(sound, arguments[-1])))
    monkeypatch.setattr(library, "user_cache_path", lambda name: tmp_path)
    os.truncate(library._compiled(), int(share * sound.stat().st_size))
    assert library._compiled().read_bytes() == library._compiled().read_bytes() == sound.read_bytes()
    assert len(builds) == 2


def test_they_serve_in_64_bit_mode(kernels, monkeypatch):
    with jax.enable_x64():
        state, values = network("fast")
        assert_close(*both_forms(monkeypatch, lambda: with_gradients(values, 0, state.params)))


def test_a_board_far_from_zero_keeps_its_digits(kernels, monkeypatch):
    settings = CNNSettings(network="mlp", initializer="lecun", input_scaling="centred")
    cnn = CNN((None, 1, 20, 20), 3, settings=settings, seed=0)
    boards = np.random.default_rng(0).normal(1e5, 1, (8, 1, 20, 20)).astype(np.float32)
    cnn.calibrate(boards[:, 0])
    assert_close(*both_forms(monkeypatch, lambda: cnn.module.apply(cnn.train_state.variables, boards)))


@pytest.mark.parametrize(("body", "shape"), [("fast", (4, 84, 84)), ("mlp", (2, 10, 10, 4))])
def test_noisy_layers_are_the_same_without_them(kernels, monkeypatch, body, shape):
    settings = CNNSettings(network=body, hidden_units=256, initializer="lecun", input_scaling="centred", noisy=True)
    cnn = CNN((None, *shape), 3, settings=settings, seed=0)
    stacks = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    cnn.calibrate(stacks[:, 0])

    def values(params):
        return cnn.module.apply(state_of(cnn, params), stacks, rngs={"noise": jax.random.key(0)})

    assert "jaxcade_product" in str(jax.make_jaxpr(lambda x: values(x))(cnn.train_state.params))
    assert_close(*both_forms(monkeypatch, lambda: with_gradients(values, 0, cnn.train_state.params)))
