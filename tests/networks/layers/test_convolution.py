import jax
import numpy as np
import pytest

from jaxcade.networks.calibration import Calibration
from jaxcade.networks.layers.convolution import Conv, convolve_by_patches, convolve_natively
from jaxcade.networks.layers.q_network import QNetwork
from jaxcade.networks.losses.q_learning import Head


@pytest.mark.parametrize(("size", "stride"), [(8, 4), (4, 4), (4, 2), (3, 2), (3, 1)])
def test_both_forms_agree_in_value_and_gradients(size, stride):
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(2, 21, 18, 3)), rng.normal(size=(size, size, 3, 5))

    def results(convolve):
        def both(x, kernel):
            y, pull_back = jax.vjp(lambda x, kernel: convolve(x, kernel, stride), x, kernel)
            return y, *pull_back(jax.numpy.sin(y))

        return jax.jit(both)(x, kernel)

    for ours, xla in zip(results(convolve_by_patches), results(convolve_natively), strict=True):
        np.testing.assert_allclose(ours, xla, atol=1e-3)


@pytest.mark.parametrize("side", [1, 5, 10])
def test_cover_padding_sees_the_last_pixel(side):
    x = np.zeros((1, side, side, 1), np.float32)
    x[0, -1, -1] = 1
    y, _ = jax.jit(Conv(1, 4, 4, "cover", kernel_init=jax.nn.initializers.ones).init_with_output)(jax.random.key(0), x)
    assert y.sum() == 1


@pytest.mark.slow
@pytest.mark.parametrize("network", ["fast", "nature", "legacy"])
@pytest.mark.parametrize("frame", [(44, 36), (36, 40, 3)], ids=["grey", "colour"])
@pytest.mark.parametrize("kernels", ["0", "1"], ids=["tiled", "in a kernel"])
def test_bytes_give_the_values_and_gradients_of_floats(monkeypatch, kernels, network, frame):
    monkeypatch.setenv("JAXCADE_KERNELS", kernels)
    rng = np.random.default_rng(0)
    stacks = rng.integers(256, size=(3, 2, *frame), dtype=np.uint8)
    module = QNetwork(4, network, head=Head(), hidden_units=8, input_scaling="centred", initializer="glorot")
    variables = jax.jit(module.init)(jax.random.key(0), stacks)
    _, variables = Calibration.blank(stacks[0, 0]).watch(variables, stacks, 0)
    results = jax.jit(jax.value_and_grad(lambda variables, x: jax.numpy.sin(module.apply(variables, x)).sum()))
    for tiled, plain in zip(*(jax.tree.leaves(results(variables, x)) for x in (stacks, stacks / 1.0)), strict=True):
        np.testing.assert_allclose(tiled, plain, rtol=1e-3, atol=1e-4)
