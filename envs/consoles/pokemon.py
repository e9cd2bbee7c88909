"""The rewards of Pokémon Red that no table can express."""

from typing import Any

from jaxcade.envs.consoles.rules import Memory, Number, Reward

_MAP, _Y, _X, _BADGES, _PARTY_SIZE = 0xD35E, 0xD361, 0xD362, 0xD356, 0xD163
_EVENTS, _SPECIES = range(0xD747, 0xD87F), range(0xD2F7, 0xD30A)
_HEALTH, _EXPERIENCE, _LEVEL, _FULL_HEALTH, _MEMBER_BYTES = 0xD16C, 0xD179, 0xD18C, 0xD18D, 44
_LEVEL_CAPS = 14, 21, 24, 29, 43, 43, 47, 50, 65
"""With so many badges, levels pay only up to that of the next leader, so that grinding does not."""
_MOST_EVENTS_AT_ONCE = 16


class Exploration(Reward):
    """This reward is for new events, maps and tiles. An event makes all places new again, as it may have opened one."""

    def start(self, memory: Memory) -> dict[str, Any]:
        return {"events": _bits(memory, _EVENTS), "maps": {memory[_MAP]: True}, "tiles": {_tile(memory): True}}

    def step(self, memory: Memory, remembered: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        if 0 < (events := _bits(memory, _EVENTS) - remembered["events"]) <= _MOST_EVENTS_AT_ONCE:
            return events, self.start(memory)
        reward = 0.125 * (memory[_MAP] not in remembered["maps"]) + 0.005 * (_tile(memory) not in remembered["tiles"])
        remembered["maps"][memory[_MAP]] = remembered["tiles"][_tile(memory)] = True
        return reward, remembered


class Party(Reward):
    """This reward is for the party's best level, its experience, its healing and its species, less its fainting."""

    def start(self, memory: Memory) -> dict[str, float]:
        def of_each(address: int, size: int) -> list[int]:
            starts = (address + _MEMBER_BYTES * member for member in range(min(memory[_PARTY_SIZE], 6)))
            return [Number(tuple(range(start, start + size)))(memory) for start in starts]

        cap = _LEVEL_CAPS[memory[_BADGES].bit_count()]
        return {
            "level": min(max(of_each(_LEVEL, 1), default=0), cap),
            "experience": min(max(of_each(_EXPERIENCE, 3), default=0), cap**3),
            "species": _bits(memory, _SPECIES),
            "health": sum(of_each(_HEALTH, 2)) / max(sum(of_each(_FULL_HEALTH, 2)), 1),
            "size": memory[_PARTY_SIZE],
        }

    def step(self, memory: Memory, remembered: dict[str, float]) -> tuple[float, dict[str, float]]:
        now, weights = self.start(memory), {"level": 0.25, "experience": 0.003, "species": 0.2}
        now |= {name: max(now[name], remembered[name]) for name in weights}
        reward = sum(weight * (now[name] - remembered[name]) for name, weight in weights.items())
        if remembered["health"] and now["size"] == remembered["size"]:
            reward += 0.2 * max(now["health"] - remembered["health"], 0) if now["health"] else -0.2
        return reward, now


def _bits(memory: Memory, addresses: range) -> int:
    return sum(memory[address].bit_count() for address in addresses)


def _tile(memory: Memory) -> int:
    return Number((_MAP, _Y, _X))(memory)
