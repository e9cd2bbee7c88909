"""The arguments and the wrappers that an environment is built with. They are text, so files can record them."""

import ast
import functools
import inspect
import math
import operator
import pkgutil
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

MAX_CHARACTERS = 10_000
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf, "nan": math.nan}
_WRAPPER = re.compile(r"\s*([\w.]+:[\w.]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_HARMLESS = re.compile(
    r"jaxcade\.envs\.last_step:LastStep|(gymnasium\.wrappers|minigrid\.wrappers|jaxcade\.envs\.functional):(?!RecordVideo|HumanRendering)[A-Z]\w*(\(.*)?"
)
_NOT_PLAIN = "; to build an environment from other objects, give a function that does so"


@dataclass(frozen=True)
class Options:
    arguments: tuple[str, ...] = ()
    """Each argument is written as KEY=VALUE."""
    wrappers: tuple[str, ...] = ()
    """Each wrapper is written as MODULE:CLASS, with any KEY=VALUE in brackets after it. The first is the innermost."""

    @classmethod
    def of(cls, arguments: Any = (), wrappers: Any = ()) -> Self:
        """Builds options from text or lists of it, or from a mapping and classes. Equal options get equal text."""
        pairs = arguments.items() if isinstance(arguments, Mapping) else map(_pair, _listed(arguments))
        return cls(tuple(sorted(_spelled(dict(pairs)))), tuple(map(_wrapper_text, _listed(wrappers))))

    def __bool__(self) -> bool:
        return bool(self.arguments or self.wrappers)

    def __str__(self) -> str:
        return ", ".join((*self.arguments, *self.wrappers))

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(map(_pair, self.arguments))

    @property
    def wrapper_keywords(self) -> list[tuple[str, dict[str, Any]]]:
        """Returns the MODULE:CLASS of each wrapper, with its arguments."""
        return list(map(_split, self.wrappers))

    @property
    def untrusted(self) -> list[str]:
        """Returns the wrappers that a file alone must not make us import or build."""
        return [each for each in self.wrappers if not _HARMLESS.fullmatch(each)]

    def then(self, given: "Options") -> "Options":
        """Merges a file's options, which are these, with those that the user has given.

        The user's arguments join the file's, and the user's wrappers take the place of the file's.
        """
        if self.untrusted and not given.wrappers:
            flags = " ".join(f"--wrapper {shlex.quote(each)}" for each in self.wrappers)
            raise ValueError(
                f"that was played in {self.untrusted[0]}, and a file may not import code. "
                f"If you trust that module, name the wrappers: {flags}"
            )
        return Options.of(self.arguments + given.arguments, given.wrappers or self.wrappers)

    def builder(self, build: Callable[..., Any], name: str, put_on: Callable = operator.call) -> Callable[[], Any]:
        """Returns a function that calls `build` with the arguments and wraps the result, in this process or another.

        `put_on` takes each wrapper and the environment so far, and gives the wrapped one.
        """
        keywords, wrappers = self.keywords, [(text, *_resolved(text)) for text in self.wrappers]

        def built() -> Any:
            env = _called(f"{name} cannot be built with {', '.join(self.arguments)}", build, **keywords)
            for text, wrapper, own in wrappers:
                env = _called(f"{name} cannot be wrapped in {text}", put_on, functools.partial(wrapper, **own), env)
            return env

        return built if self else build


def needs_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return True
    except ValueError:  # it has no signature that Python can read
        pass
    return False


def _called(complaint: str, function: Callable[..., Any], /, *inner: Any, **keywords: Any) -> Any:
    try:
        return function(*inner, **keywords)
    except Exception as error:
        if not (inner or keywords):
            raise
        raise ValueError(f"{complaint}: {type(error).__name__}: {error}") from error


def _listed(given: Any) -> Iterable[Any]:
    return given if isinstance(given, list | tuple) else [given] if given else []


def _pair(text: Any) -> tuple[str, Any]:
    key, equals, value = str(text).partition("=")
    if not (equals and isinstance(text, str)):
        raise ValueError(f"an environment's argument is written KEY=VALUE, not {text!r}")
    try:
        return key.strip(), _literal(_parsed(value.strip()))
    except (SyntaxError, TypeError, ValueError):
        return key.strip(), value.strip()


def _parsed(text: str) -> Any:
    try:
        return ast.parse(
            f"({text[:MAX_CHARACTERS]})" if text else "''", mode="eval"
        ).body  # so that # starts no comment
    except (MemoryError, RecursionError) as error:
        raise SyntaxError from error


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))


def _literal(node: ast.AST) -> Any:
    try:
        return ast.literal_eval(_Words().visit(node))
    except RecursionError as error:
        raise SyntaxError from error


def _spelled(keywords: Mapping[str, Any]) -> list[str]:
    texts = [f"{key}={value!r}" for key, value in keywords.items()]
    for text, (key, value) in zip(texts, keywords.items(), strict=True):
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"the environment's argument {key} is over the limit of {MAX_CHARACTERS:,} characters")
        if not str(key).isidentifier() or repr(_pair(text)[1]) != repr(value):
            raise ValueError(f"the environment's argument {text[:80]} is not a name with a plain value{_NOT_PLAIN}")
    return texts


def _wrapper_text(wrapper: Any) -> str:
    if not isinstance(wrapper, str):
        module, name = getattr(wrapper, "__module__", ""), getattr(wrapper, "__qualname__", "<")
        if "<" in name:
            raise ValueError(f"the wrapper {wrapper!r} has no name to record{_NOT_PLAIN}")
        is_public = module.startswith("gymnasium.wrappers.") and ".vector" not in module
        wrapper = f"{'gymnasium.wrappers' if is_public else module}:{name}"
    name, keywords = _split(wrapper)
    return f"{name}({', '.join(_spelled(keywords))})" if keywords else name


def _split(text: str) -> tuple[str, dict[str, Any]]:
    try:
        name, inside = _WRAPPER.fullmatch(text).groups("")  # type: ignore[union-attr]
        call = _parsed(f"_({inside})")
        if call.args or call.func.id != "_":
            raise ValueError
        return name, {each.arg: _literal(each.value) for each in call.keywords}
    except (AttributeError, SyntaxError, TypeError, ValueError):
        raise ValueError(f"a wrapper is written MODULE:CLASS or MODULE:CLASS(KEY=VALUE), not {text[:80]!r}") from None


def _resolved(text: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    name, keywords = _split(text)
    try:
        return pkgutil.resolve_name(name), keywords
    except (AttributeError, ImportError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}. Run from the folder that holds the module.") from error
