import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.networks import CNN, AsyncA3CCNN, CNNSettings
from jaxcade.networks.blueprint import map_shapes
from jaxcade.networks.files import weights_file
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.policy_models import PQNModel
from jaxcade.networks.settings import RecurrentQSettings
from tests.toys import TinyBody

DATA = Path(__file__).parents[2] / "data"
SAMPLE = DATA / "weights-v1-mlp.safetensors"
OUTPUTS = {
    f"weights-v{version}-{name}": values
    for version in range(1, weights_file.FORMAT_VERSION + 1)
    for name, values in json.loads((DATA / f"weights-v{version}-outputs.json").read_text()).items()
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTPUTS)
def test_files_of_every_version_open_and_give_the_same_values(name, monkeypatch):
    for way in "load", "loads", "Unpickler":
        monkeypatch.setattr(pickle, way, None)
    cnn = open_weights(DATA / f"{name}.safetensors")
    states = map_shapes(lambda shape: (np.arange(np.prod(shape[1:])) * 37 % 256).reshape(1, *shape[1:]), cnn.inpShape)
    outputs = cnn.get_output(states) if isinstance(cnn, CNN) else cnn.module.apply(cnn.get_variables(), states)[0]
    np.testing.assert_allclose(outputs[0], OUTPUTS[name], rtol=1e-3, atol=1e-5)


@given(
    st.dictionaries(st.text("abc/", min_size=1), st.lists(st.integers(1, 4), max_size=3), min_size=1),
    st.text(),
)
def test_what_is_written_is_read_back(tmp_path_factory, shapes, text):
    path = tmp_path_factory.getbasetemp() / "weights"
    arrays = {name: np.random.default_rng(0).random(shape, np.float32).T for name, shape in shapes.items()}
    weights_file.write(path, arrays, {"note": text})
    found, description = weights_file.read(path)
    np.testing.assert_equal(found, arrays)
    assert description["note"] == text


@given(st.integers(0, SAMPLE.stat().st_size - 1))
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path_factory, length):
    path = tmp_path_factory.getbasetemp() / "cut.safetensors"
    path.write_bytes(SAMPLE.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"cut\.safetensors"):
        CNN.from_file(path)


def test_a_changed_number_is_noticed(tmp_path):
    (tmp_path / "weights").write_bytes(SAMPLE.read_bytes()[:-4] + b"\1\2\3\4")
    with pytest.raises(ValueError, match="checksum"):
        CNN.from_file(tmp_path / "weights")


def test_another_programs_tensors_are_refused(tmp_path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, tmp_path / "weights")
    with pytest.raises(ValueError, match="not a jaxcade weights file"):
        CNN.from_file(tmp_path / "weights")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format_version=weights_file.FORMAT_VERSION + 1), "upgrade jaxcade"),
        (lambda d: d.pop("architecture"), "damaged"),
        (lambda d: d["architecture"].update(hidden_units=9), "do not fit"),
        (lambda d: d["architecture"].update(network="this:s"), "may not import code"),
    ],
)
def test_a_description_that_cannot_be_followed_is_refused(tmp_path, change, message):
    arrays, description = weights_file.read(SAMPLE)
    change(description)
    weights_file.write(tmp_path / "weights", arrays, description)
    with pytest.raises(ValueError, match=message):
        CNN.from_file(tmp_path / "weights")
    assert "this" not in sys.modules


def test_a_users_network_loads_only_when_they_name_it(tmp_path):
    CNN((None, 1, 3), 2, settings=CNNSettings(network=TinyBody())).save(tmp_path / "weights")
    with pytest.raises(ValueError, match=r"--network tests\.toys:TinyBody"):
        CNN.from_file(tmp_path / "weights")
    assert CNN.from_file(tmp_path / "weights", settings=CNNSettings(network="tests.toys:TinyBody")).outputNum == 2


def test_load_refuses_other_actions_and_other_input():
    with pytest.raises(ValueError, match="for 2 actions, not 4"):
        CNN((None, 4, 84, 84), 4).load(SAMPLE)
    with pytest.raises(ValueError, match="input of shape"):
        CNN((None, 4, 84, 84), 2).load(SAMPLE)


def test_weights_that_are_not_finite_never_replace_a_file(tmp_path):
    cnn = CNN.from_file(SAMPLE)
    cnn.save(tmp_path / "weights")
    before = (tmp_path / "weights").read_bytes()
    cnn.set_parameters([array * np.nan for array in cnn.get_parameters()])
    with pytest.raises(FloatingPointError):
        cnn.save(tmp_path / "weights")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(("kind", "settings"), [(CNN, None), (PQNModel, RecurrentQSettings(network="legacy"))])
def test_frames_too_small_for_the_usual_stride_open_with_their_own(kind, settings, tmp_path):
    kind((None, 2, 14, 14), 4, stride=(1, 1), settings=settings).save(tmp_path / "weights")
    assert open_weights(tmp_path / "weights").module.strides == (1, 1)


def test_naming_a_network_changes_no_other_setting(tmp_path):
    name = "tests.toys:TinyBody"
    cnn = AsyncA3CCNN((None, 1, 3), 2, 1, settings=AsyncA3CCNN._defaults.replace(network=name))
    cnn.save(tmp_path / "weights")
    assert open_weights(tmp_path / "weights", name).settings == cnn.settings
