"""From a learner's action, which is an index or a vector, to the action that an environment's space defines."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade import texts
from jaxcade.controls import Controls, TextForm
from jaxcade.envs.observations.spaces import choices_of, is_discrete, leaves, map_leaves, pick

MAX_ACTIONS = 4096
MAX_OUTPUTS = 1 << 16
"""A network may have at most this many outputs for an action that is a vector."""
_NO_BOUND = 1e9
"""A bound this large counts as none, as environments often give the largest float for a bound that they lack."""


def actions_for(
    space: spaces.Space, name: str = "this environment", factored: bool = False, entries: int = 0
) -> "Actions":
    """Returns the mapping from a learner's actions, which are indices or vectors, to the members of an action space.

    They are indices wherever those can list the whole space, unless each of its branches is to be chosen by itself. A
    larger space is listed too if a mask or a network has so many `entries` that there is one for each combination.
    """
    if isinstance(space, spaces.Text):
        return TextActions(space, name)
    sizes = _sizes([leaf for _, leaf in leaves(space)], name)
    is_finite = not any(_is_continuous(leaf) for _, leaf in leaves(space))
    can_list = (math.prod(sizes) <= MAX_ACTIONS or math.prod(sizes) == entries <= MAX_OUTPUTS) and not (
        factored and len(sizes) > 1
    )
    return (IndexActions if is_finite and can_list else VectorActions)(space, name)


class Actions:
    codes: tuple[int, ...] = ()
    controls: Controls | None = None
    """`codes` and `controls` are what an `EnvSpec` records of the actions."""
    are_indices = False
    """This flag says whether the environment takes the learner's action as it is."""
    first: Any
    """This is a valid action in the learner's form: index 0, or a vector of zeros."""

    def __init__(self, space: spaces.Space, name: str) -> None:
        self.space = space
        self._sizes = [] if isinstance(space, spaces.Text) else _sizes([leaf for _, leaf in leaves(space)], name)
        self.has_choices, self._masked = bool(self._sizes), self._sizes
        """`_masked` holds the sizes of the branches that a network chooses in."""

    @property
    def mask_size(self) -> int:
        return sum(self._masked)

    @property
    def own_mask_size(self) -> int:
        """Returns the usual size of the environment's own mask, which has an entry for each value of each branch."""
        return len(self.codes) if len(self.codes) > MAX_ACTIONS else sum(self._sizes)

    def leaves_a_choice(self, legal: np.ndarray) -> bool:
        return all(branch.any() for branch in np.split(legal, np.cumsum(self._masked[:-1], dtype=int)))

    def __getitem__(self, action: Any) -> Any:
        """Returns the environment's action for a learner's, or for a batch the form that vector environments take."""
        raise NotImplementedError

    def inverse(self, batch: Any) -> np.ndarray:
        """Returns the learner's action for each of a batch of the environment's own."""
        raise NotImplementedError

    def legal(self, masks: Any) -> Any:
        """Converts an environment's masks, a row for each copy, to a boolean for each of a network's choices."""
        if masks.shape[1] != sum(self._sizes):
            raise ValueError(f"its action mask has {masks.shape[1]} entries, and {self.space} needs {sum(self._sizes)}")
        return masks != 0


class IndexActions(Actions):
    """These actions number every member of a finite space.

    Several branches give every combination, the last changing fastest.
    """

    first = 0

    def __init__(self, space: spaces.Space, name: str) -> None:
        super().__init__(space, name)
        self._digits = np.array(list(np.ndindex(*self._sizes)))
        self.codes, self._masked = tuple(range(len(self._digits))), [len(self._digits)]
        self.are_indices = isinstance(space, spaces.Discrete) and not space.start
        self._tables = {path: _chosen(leaf, self._digits[:, at]) for path, leaf, at in _places(leaves(space))}

    def __getitem__(self, action: Any) -> Any:
        library = _library_of(action)
        return map_leaves(lambda path, _: library.asarray(self._tables[path]).take(action, 0), self.space)

    def inverse(self, batch: Any) -> np.ndarray:
        digits = np.hstack([_digits(leaf, pick(batch, path)) for path, leaf in leaves(self.space)])
        return np.ravel_multi_index(tuple(digits.T), self._sizes).astype(np.int32)

    def legal(self, masks: Any) -> Any:
        """Returns which indices are legal, from masks with an entry for each branch's values or each combination."""
        if masks.shape[1] == len(self.codes) != sum(self._sizes):
            return masks != 0
        return super().legal(masks)[:, self._digits + np.cumsum([0, *self._sizes[:-1]])].all(2)


class VectorActions(Actions):
    """These actions are vectors in the form that `Controls` describes."""

    controls: Controls

    def __init__(self, space: spaces.Space, name: str) -> None:
        super().__init__(space, name)
        in_order = sorted(leaves(space), key=lambda each: _is_continuous(each[1]))
        self._places = {path: at for path, _, at in _places(in_order)}
        bounded = [bool(each) for _, leaf in in_order if _is_continuous(leaf) for each in _is_bounded(leaf).flat]
        self.controls = Controls(tuple(self._sizes), tuple(bounded))
        if self.controls.outputs > MAX_OUTPUTS:
            raise ValueError(
                f"the actions of {name} take {self.controls.outputs:,} outputs; the limit is {MAX_OUTPUTS:,}"
            )
        self.first = np.zeros(self.controls.size, np.float32)
        self._ranges = {path: _centre_and_reach(leaf) for path, leaf in in_order if _is_continuous(leaf)}

    def __getitem__(self, action: Any) -> Any:
        def part(path: tuple[Any, ...], leaf: Any) -> Any:
            own = action[..., self._places[path]]
            return _scaled(leaf, own, *self._ranges[path]) if path in self._ranges else _chosen(leaf, own)

        return map_leaves(part, self.space)

    def inverse(self, batch: Any) -> np.ndarray:
        parts = dict(leaves(self.space))

        def columns(path: tuple[Any, ...], own: np.ndarray) -> np.ndarray:
            if path not in self._ranges:
                return _digits(parts[path], own)
            centre, reach = self._ranges[path]
            return ((own - centre) / np.where(reach, reach, 1)).reshape(len(own), -1)

        return np.hstack([columns(path, pick(batch, path)) for path in self._places]).astype(np.float32)


class TextActions(Actions):
    """These actions are the code points of a text. A game on the host gets a string, and one in JAX the code points."""

    def __init__(self, space: spaces.Text, name: str) -> None:
        super().__init__(space, name)
        if space.max_length > texts.MAX_CHARACTERS:
            raise ValueError(
                f"an action of {name} may have {texts.MAX_CHARACTERS:,} characters, not {space.max_length:,}"
            )
        self.controls = Controls(text=TextForm(space.min_length, space.max_length, space.characters))
        self.first = texts.encode([space.characters[:1] * space.min_length], space.max_length)[0].astype(np.float32)

    def __getitem__(self, action: Any) -> Any:
        if _library_of(action) is not np:
            return action.astype(np.int32)
        return tuple(texts.decode(action)) if action.ndim > 1 else texts.decode(action)[0]


def scaled(space: spaces.Box, numbers: Any) -> Any:
    """Returns the member of a `Box` that a learner's vector stands for."""
    return _scaled(space, numbers, *_centre_and_reach(space))


def _scaled(space: Any, numbers: Any, centre: np.ndarray, reach: np.ndarray) -> Any:
    numbers = numbers.reshape((*numbers.shape[:-1], *space.shape))
    dtype = space.dtype if _library_of(numbers) is np else numbers.dtype
    library, low, high = _library_of(numbers), space.low.astype(dtype), space.high.astype(dtype)
    return library.asarray((centre + reach * numbers).astype(dtype).clip(low, high))


def _centre_and_reach(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the centre and the half-width of the range that -1 to 1 is mapped to.

    With a bound on one side only, that range begins at the bound.
    """
    has_low, has_high = space.low > -_NO_BOUND, space.high < _NO_BOUND
    low, high = np.where(has_low, space.low, 0.0), np.where(has_high, space.high, 0.0)
    centre = np.where(has_low == has_high, (low + high) / 2, np.where(has_low, low + 1, high - 1))
    return centre, np.where(has_low & has_high, (high - low) / 2, 1)


def _is_bounded(space: Any) -> np.ndarray:
    return (space.low > -_NO_BOUND) & (space.high < _NO_BOUND)


def _chosen(space: Any, digits: Any) -> Any:
    is_numpy = _library_of(digits) is np
    whole = digits.reshape((*digits.shape[:-1], *space.shape)).astype(int) + _lowest(space)
    return whole.astype(space.dtype if is_numpy or space.dtype.itemsize < 8 else np.int32)


def _digits(space: Any, batch: np.ndarray) -> np.ndarray:
    """Returns the zero-based choices for a batch of a finite space's members, which undoes `_chosen`."""
    digits = (batch.astype(float) - _lowest(space)).reshape(len(batch), -1)
    if not ((digits >= 0) & (digits < _counts(space, "").ravel()) & (digits % 1 == 0)).all():
        raise ValueError(f"actions that are not in {space}")
    return digits.astype(int)


def _lowest(space: Any) -> Any:
    return space.start if is_discrete(space) else space.low if isinstance(space, spaces.Box) else 0


def _places(in_order: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any, slice]]:
    """Returns each leaf's path, the leaf, and the slice where its numbers lie in a vector of all leaves."""
    ends = np.cumsum([math.prod(leaf.shape) for _, leaf in in_order]).tolist()
    return [(*each, slice(start, end)) for each, start, end in zip(in_order, [0, *ends], ends, strict=False)]


def _sizes(parts: Sequence[Any], name: str) -> list[int]:
    """Returns how many values each finite branch has."""
    return [int(size) for part in parts if not _is_continuous(part) for size in _counts(part, name).flat]


def _counts(space: Any, name: str) -> np.ndarray:
    if is_discrete(space):
        return choices_of(space)
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2)
    if isinstance(space, spaces.Box):
        return space.high.astype(float) - space.low + 1
    raise ValueError(f"{name} has actions from {space}, which no learner can give; wrap them into a Box or a Discrete")


def _is_continuous(space: Any) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"  # type: ignore[union-attr]


def _library_of(array: Any) -> Any:
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np
