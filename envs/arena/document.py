"""Reads YAML as bare nodes, within limits. No tag ever builds an object, and each node knows its line."""

import logging
import math
from collections.abc import Iterator

import yaml

from jaxcade.envs.arena.vocabulary import OPERATIONS

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_ALIASES = 1_000
MAX_NODES = 100_000
"""A document may have at most this many nodes, with every alias counted as what it stands for."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = "tag:yaml.org,2002:"
_TAGS = {"!", "!arenaconfig", "!arena", "!item", "!vector3", "!rgb", *(f"!{name.lower()}" for name in OPERATIONS)}
_TAGS |= {_PLAIN + name for name in ("map", "seq", "str", "int", "float", "bool", "null")}


class Document:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        if len(text) > MAX_BYTES:
            raise ValueError(f"{name} is over the limit of {MAX_BYTES:,} bytes for an arena file")
        try:
            self._check_limits(yaml.parse(text, _LOADER))
            self.root: yaml.Node | None = yaml.compose(text, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
            cause = ", ".join(filter(None, (error.context, error.problem))) + "; indent with spaces" * has_tab
            raise ValueError(f"{name}, line {line + 1}: not valid YAML: {cause}") from error
        except yaml.reader.ReaderError as error:
            line = text.encode(errors="replace")[: error.position].count(b"\n")
            raise ValueError(f"{name}, line {line + 1}: not text: {error.reason}") from error

    def place(self, node: yaml.Node | yaml.Event) -> str:
        return f"{self.name}, line {node.start_mark.line + 1 if node.start_mark else 1}"

    def error(self, node: yaml.Node | yaml.Event, cause: str) -> ValueError:
        return ValueError(f"{self.place(node)}: {cause}")

    def pairs(self, node: yaml.Node, what: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Returns a mapping's key and value nodes by the key's text, with `<<` merged in."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{what} must be `name: value` pairs, not {_shown(node)}")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own = {}
        for key, value in node.value:
            if key.tag == _PLAIN + "merge":
                for base in reversed(value.value if isinstance(value, yaml.SequenceNode) else [value]):
                    merged |= self.pairs(base, "what << merges")
                continue
            name = self.text(key, "a key")
            if name in own:
                logging.getLogger(__name__).warning(f"{self.place(key)}: {name} is given twice; the last one counts")
            own[name] = key, value
        return merged | own

    def entries(self, node: yaml.Node, what: str) -> list[yaml.Node]:
        if is_empty(node):
            return []
        if not isinstance(node, yaml.SequenceNode):
            raise self.error(node, f"{what} must be a list, not {_shown(node)}")
        return node.value

    def text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode) or is_empty(node):
            raise self.error(node, f"{what} must be a word, not {_shown(node)}")
        return node.value.strip()

    def number(self, node: yaml.Node, what: str, largest: float = 1e6) -> float:
        try:
            value = float(node.value)
        except (TypeError, ValueError):
            value = math.nan
        if not abs(value) <= largest:
            raise self.error(node, f"{what} must be a number within {largest:,.0f} of 0, not {_shown(node)}")
        return value

    def whole_number(self, node: yaml.Node, what: str, largest: float = 1e6) -> int:
        if not (value := self.number(node, what, largest)).is_integer():
            raise self.error(node, f"{what} must be a whole number, not {_shown(node)}")
        return int(value)

    def truth(self, node: yaml.Node, what: str) -> bool:
        if (word := self.text(node, what).lower()) not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise self.error(node, f"{what} must be true or false, not {_shown(node)}")
        return word in ("true", "yes", "on", "1")

    def _check_limits(self, events: Iterator[yaml.Event]) -> None:
        """Checks the tags and the size limits on the stream of events, before anything recursive meets the document."""
        nodes = aliases = 0
        opened: list[tuple[str | None, int]] = []
        sizes: dict[str | None, int] = {}
        for event in events:
            if (tag := getattr(event, "tag", None)) and tag.lower() not in _TAGS:
                raise self.error(event, f"the tag {tag[:60]} is not one of an arena file")
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in sizes:
                    raise self.error(event, f"the alias *{event.anchor} names nothing that is complete before it")
                nodes, aliases = nodes + sizes[event.anchor], aliases + 1
            elif isinstance(event, yaml.ScalarEvent):
                nodes, sizes[event.anchor] = nodes + 1, 1
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, nodes))
                nodes += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = nodes - before
            for count, limit, what in (
                (len(opened), MAX_DEPTH, "levels of nesting"),
                (aliases, MAX_ALIASES, "aliases"),
                (nodes, MAX_NODES, "values, counting what aliases repeat"),
            ):
                if count > limit:
                    raise self.error(event, f"over the limit of {limit:,} {what}")


def is_empty(node: yaml.Node) -> bool:
    return node.tag == _PLAIN + "null"


def is_off(node: yaml.Node | None) -> bool:
    """Returns whether a value asks for nothing: it is empty, false or 0, or a list of such."""
    if isinstance(node, yaml.SequenceNode):
        return all(map(is_off, node.value))
    return isinstance(node, yaml.ScalarNode) and (is_empty(node) or node.value.lower() in ("false", "no", "0", "0.0"))


def _shown(node: yaml.Node) -> str:
    if isinstance(node, yaml.ScalarNode):
        return "nothing" if is_empty(node) else repr(node.value[:40])
    return "a list" if isinstance(node, yaml.SequenceNode) else "`name: value` pairs"
