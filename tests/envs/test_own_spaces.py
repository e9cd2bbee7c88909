import json
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import envs
from jaxcade.envs import EnvSpec
from jaxcade.envs.observations.own_spaces import OwnSpaces, box
from tests.toys import Sampler

ACTION = spaces.MultiDiscrete([3, 2], start=[-1, 5])


def test_spaces_come_back_from_a_file_with_their_order_starts_and_types():
    parts = [("z", spaces.Discrete(3, start=-1, dtype=np.int8)), (7, spaces.Tuple([box((3, 8, 8), np.uint8), ACTION]))]
    own = OwnSpaces(spaces.Dict(parts), ACTION, is_jax=False)
    again = OwnSpaces.from_json(json.loads(json.dumps(own.to_json())))
    assert again == own and list(again.observation) == ["z", 7]


def test_a_spec_carries_its_spaces_and_is_equal_without_them():
    spec = envs.make(Sampler(spaces.Box(0, 255, (400, 600, 3), np.uint8), ACTION)).spec
    bare = replace(spec, spaces=None)
    assert EnvSpec.from_json(json.loads(json.dumps(spec.to_json()))).spaces == spec.spaces
    assert len(json.dumps(spec.spaces)) < 300
    assert (bare, hash(bare)) == (spec, hash(spec)) and "spaces" not in bare.to_json()


@pytest.mark.parametrize("space", [spaces.MultiDiscrete([2] * 20_000), spaces.Dict({(0, 1): spaces.Discrete(2)})])
def test_spaces_that_are_too_large_or_too_odd_are_left_out(space):
    assert envs.make(Sampler(space)).spec.spaces is None


@pytest.mark.parametrize(
    "observation",
    [
        None,
        {"type": "Graph", "n": 1},
        {"type": "Discrete", "n": -1, "start": 0, "dtype": "int64"},
        {"type": "Box", "shape": [10**6, 10**6], "dtype": "uint8"},
        {"type": "Box", "shape": [2], "dtype": "object"},
    ],
)
def test_a_damaged_description_is_refused(observation):
    with pytest.raises(ValueError, match="damaged"):
        OwnSpaces.from_json(OwnSpaces(ACTION, ACTION, False).to_json() | {"observation": observation})
