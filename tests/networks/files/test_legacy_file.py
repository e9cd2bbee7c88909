import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from jaxcade.networks import CNN
from jaxcade.networks.files import legacy_file

LATE = [(16, 4, 8, 8), (16,), (32, 16, 4, 4), (32,), (2592, 256), (256,), (256, 4), (4,)]
EARLY = [(16, 4, 8, 8), (16, 20, 19), (32, 16, 4, 4), (32, 9, 8), (2304, 256), (256,), (256, 4), (4,)]
EARLY_TIED = [*LATE[:4], *EARLY[4:]]


def random_weights(shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(0, 0.05, shape) for shape in shapes]


def numpy_forward(weights, x, true_convolution):
    """Channels first throughout, as Lasagne computed it."""
    for kernel, bias, stride in (*weights[0:2], 4), (*weights[2:4], 2):
        kernel = kernel[:, :, ::-1, ::-1] if true_convolution else kernel
        windows = sliding_window_view(x, kernel.shape[2:], axis=(2, 3))[:, :, ::stride, ::stride]
        x = np.einsum("bcyxij,fcij->bfyx", windows, kernel) + (bias if bias.ndim == 3 else bias[:, None, None])
        x = x.clip(0)
    hidden = (x.reshape(len(x), -1) @ weights[4] + weights[5]).clip(0)
    return hidden @ weights[6] + weights[7]


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    ("shapes", "frame", "scale"), [(LATE, (84, 84), 255), (EARLY, (86, 80), 1), (EARLY_TIED, (86, 80), 1)]
)
def test_legacy_weights_give_the_values_of_a_numpy_forward_pass(tmp_path, shapes, frame, scale, flip):
    weights, x = random_weights(shapes), np.random.default_rng(1).random((2, 4, *frame))
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(weights, protocol=3))
    cnn = CNN((None, 4, *frame), 4)
    cnn.load(tmp_path / "old.pkl", flip_kernels=flip)
    for loaded in cnn, CNN.from_file(tmp_path / "old.pkl", flip_kernels=flip):
        np.testing.assert_allclose(loaded.get_output(x * scale), numpy_forward(weights, x, flip), atol=1e-4)
    assert not np.allclose(cnn.get_output(x * scale), numpy_forward(weights, x, not flip), atol=1e-2)


@given(
    st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), min_size=1, max_size=10),
    st.sampled_from(["<f4", "<f8", ">f4"]),
    st.sampled_from("CF"),
    st.integers(0, 5),
)
def test_every_protocol_and_layout_reads_alike(tmp_path_factory, shapes, dtype, order, protocol):
    arrays = [np.array(array, dtype, order=order) for array in random_weights(shapes)]
    path = tmp_path_factory.getbasetemp() / "old.pkl"
    path.write_bytes(pickle.dumps(arrays, protocol))
    np.testing.assert_equal(legacy_file.read(path), arrays)


def test_numpy_1_names_and_python_2_strings(tmp_path):
    data = np.array([1.5, -2], "<f4").tobytes()
    (tmp_path / "old.pkl").write_bytes(
        b"\x80\x02]cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x02\x85"
        b"cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89U\x08" + data + b"tba."
    )
    np.testing.assert_equal(legacy_file.read(tmp_path / "old.pkl"), [[1.5, -2]])


def test_a_pickle_that_names_anything_else_is_refused_unexecuted(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "old.pkl").write_bytes(pickle.dumps([Trap()]))
    with pytest.raises(ValueError, match="mkdir"):
        CNN.from_file(tmp_path / "old.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([np.array([1, "a"], object)], "not float32"),
        ({"weights": np.zeros(1)}, "not a list"),
        (random_weights(LATE[:6]), "8 arrays"),
        (random_weights([*LATE[:6], (256, 6), (6,)]), r"\(256, 6\)"),
        (list(range(5000)), "limit"),
    ],
)
def test_other_content_is_refused_and_changes_nothing(tmp_path, content, message):
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(content))
    cnn = CNN((None, 4, 84, 84), 4)
    before = cnn.get_parameters()
    with pytest.raises(ValueError, match=message):
        cnn.load(tmp_path / "old.pkl")
    np.testing.assert_equal(cnn.get_parameters(), before)
