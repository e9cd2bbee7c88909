"""Rewards and endings, from the numbers in a console's memory."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

CHANGES = "change", "rise", "fall", "record"


class Memory(Protocol):
    def __getitem__(self, address: int) -> int: ...


class Reward(ABC):
    """A reward pays for each step, by the console's memory. What it remembers of a game is passed in and out.

    That may be numbers, and lists and dicts of them, so that a run can save it.
    """

    @abstractmethod
    def start(self, memory: Memory) -> Any:
        """Returns what to remember as a game begins."""

    @abstractmethod
    def step(self, memory: Memory, remembered: Any) -> tuple[float, Any]:
        """Returns the reward for the step just played, and what to remember now."""


@dataclass(frozen=True)
class Number:
    """A number has a digit at each of its addresses, the highest first."""

    addresses: tuple[int, ...]
    base: int = 256

    def __call__(self, memory: Memory) -> int:
        return sum(memory[address] * self.base**place for place, address in enumerate(reversed(self.addresses)))


@dataclass(frozen=True)
class Condition:
    number: Number
    low: float
    high: float

    def __call__(self, memory: Memory) -> bool:
        return self.low <= self.number(memory) <= self.high


@dataclass(frozen=True)
class Change(Reward):
    """This reward is for a number's change, for only its rises or its falls, or for its rises above its record."""

    number: Number
    kind: str = "change"
    weight: float = 1.0
    limit: float = math.inf
    """A larger change than this pays nothing, as it is a new level or a counter that has wrapped round."""

    def start(self, memory: Memory) -> int:
        return self.number(memory)

    def step(self, memory: Memory, remembered: int) -> tuple[float, int]:
        now = max(self.number(memory), remembered) if self.kind == "record" else self.number(memory)
        change = now - remembered
        paid = {"rise": max(change, 0), "fall": max(-change, 0)}.get(self.kind, change)
        return self.weight * paid * (abs(change) <= self.limit), now


@dataclass(frozen=True)
class Onset(Reward):
    """This reward is paid once each time that any of some conditions begins to hold."""

    conditions: tuple[Condition, ...]
    weight: float = 1.0

    def start(self, memory: Memory) -> bool:
        return any(each(memory) for each in self.conditions)

    def step(self, memory: Memory, remembered: bool) -> tuple[float, bool]:
        holds = self.start(memory)
        return self.weight * (holds and not remembered), holds
