import jax
import numpy as np
import pytest

from networks.convolution import Conv, convolve_by_patches, convolve_natively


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
