"""A tree of token sequences, in which whatever they begin with in common stands once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxcade.networks.language.decoder import Paths

_ASKERS = 1, 4, 16
"""A path has room for so many new tokens. A long prompt is cut into several, and so pads no short turn beside it."""


class Growth(NamedTuple):
    """This holds the tokens that a tree has just gained, padded to sizes that recur, so few programs are compiled."""

    tokens: np.ndarray
    positions: np.ndarray
    paths: Paths


class PrefixTree:
    """This tree numbers its nodes as they come. A node is a token together with all that precedes it."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, sequences: Sequence[Sequence[int]]) -> tuple[list[int], Growth | None]:
        """Returns the node that each sequence ends in, and the growth that they needed, if any."""
        start, ends, tokens, branches = len(self), [], list[int](), []
        for sequence in sequences:
            node, path, known = -1, [], len(self)
            for token in sequence:
                path.append(node := self._nodes.setdefault((node, token), len(self._nodes)))
            ends.append(node)
            if new := len(self) - known:
                tokens += sequence[-new:]
                branches.append((path, new))
        return ends, _growth(start, tokens, branches) if tokens else None


def _growth(start: int, tokens: list[int], branches: list[tuple[list[int], int]]) -> Growth:
    """Lays out new branches, each of which is a whole path and the number of new nodes at its end."""
    width = next((each for each in _ASKERS if each >= max(new for _, new in branches)), _ASKERS[-1])
    pieces = [
        (path[: first + width], first) for path, new in branches for first in range(len(path) - new, len(path), width)
    ]
    count, longest = _rounded_up(len(pieces), 2), _rounded_up(max(16, *(len(path) for path, _ in pieces)), 1)
    paths = Paths(
        *(
            np.zeros(shape, np.int32)
            for shape in ((count, width), (count, longest), (count, width), padded(len(tokens)))
        )
    )
    for index, (path, first) in enumerate(pieces):
        rows = np.array(path[first:]) - start
        paths.askers[index, : len(rows)], paths.seen[index, : len(path)] = rows, path
        paths.positions[index, : len(rows)], paths.places[rows] = (
            range(first, len(path)),
            index * width + np.arange(len(rows)),
        )
    return Growth(
        np.resize(np.array(tokens, np.int32), len(paths.places)), np.take(paths.positions, paths.places), paths
    )


def padded(count: int) -> int:
    """Returns the size that so many tokens are padded to."""
    return _rounded_up(max(count, 4), 1 if count < 16 else 2 if count < 64 else 4)


def _rounded_up(count: int, sizes_per_doubling: int) -> int:
    step = max(1, (1 << (count - 1).bit_length()) // (2 * sizes_per_doubling))
    return -(-count // step) * step
