"""Reads the TOML that people write, and tells them how to mend it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxcade.envs.text import decode

MAX_CONFIG_BYTES = 64 * 1024
MAX_KEY_PARTS = 16
"""A dotted key's parts are limited, as the parser's time and memory grow with the square of their number."""
_SHOWN_CHARACTERS = 100
# Each closing quote is optional, so that no failed match is tried again from the next character.
_STRINGS_AND_COMMENTS = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_BACKSLASHES = "Put a path that has backslashes in single quotes, as in 'C:\\Users\\me', or write it with slashes."
_REMEDIES = {
    r"[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
    r'"[^"]*\\': _BACKSLASHES,
    r"[=\[,]\s*(?!true|false)(?i:true|false|yes|no|on|off)\b": "Write true or false, in lower case.",
    r"=\s*(?i:none|null)\b": "Leave the line out to keep the default.",
    r"[=\[ ]-?\d+,\d": "Write a number without commas, as in 1000, 1_000 or 0.5.",
    r"[=\[,]\s*-?(\.\d|\d+\.(?!\d))": "Write a digit on each side of the point, as in 0.5.",
    r"[=\[,]\s*-?[\d.]+[kKmM]\b": 'Write the number out, as in 1_000_000, or put it in quotes, as in "1M".',
    r"=[\s\d.]*\d\s*[ *^/]+\s*\d": "Write one plain number, as in 1_000_000 or 1e6.",
    r",$": "Leave out the comma at the end.",
    r"""^[^"']*["'][^"']*$""": "Close the quotes.",
    r"^[^=\[]*$": "Write each setting as name = value.",
    r"[=\[,]\s*(?!true|false|inf|nan)[A-Za-z/~.]": 'Put text in quotes, as in env = "pong".',
}


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_CONFIG_BYTES // 1024} KiB for a config file")
    text = decode(data)
    if any(piece.count(".") >= MAX_KEY_PARTS for piece in re.split("[=,\n]", _STRINGS_AND_COMMENTS.sub("", text))):
        raise ValueError(f"{path} is nested too deeply: a dotted key may have up to {MAX_KEY_PARTS} parts")
    try:
        table = tomllib.loads(text)
        texts = list(_texts(table))
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply; settings are plain `name = value` lines") from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.{_line_and_remedy(text, str(error))}") from error
    for name, value in texts:
        if re.search("[\b\t\n\f\r]", value):  # "C:\new" is valid, and has a line break in it
            raise ValueError(f"{path}: {name} is read as {value[:_SHOWN_CHARACTERS]!r}. {_BACKSLASHES}")
    return table


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _texts(each, key)


def _line_and_remedy(text: str, complaint: str) -> str:
    place = re.search(r"at line (\d+)", complaint)
    line = (text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]).strip()
    line = line[:_SHOWN_CHARACTERS]
    remedies = (remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, line))
    remedy = "Set each name only once." if "overwrite" in complaint else next(remedies, "")
    return f" The line is `{line}`. {remedy}".rstrip()
