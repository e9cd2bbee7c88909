"""Keeps the short imports working: `learners` is `jaxcade.learners`, and `envs.spec` is `jaxcade.envs.spec`."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


class _AliasLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"jaxcade.{module.__name__}")


class _AliasFinder:
    """Finds the modules below one short name. `users_folders` have that name too, and no `__init__.py`."""

    def __init__(self, package: str, users_folders: list[str]) -> None:
        self._package, self._users_folders = package, users_folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(f"{self._package}."):
            return None
        parent = sys.modules[name.rpartition(".")[0]]
        if not parent.__name__.startswith("jaxcade."):
            return None
        if (ours := importlib.util.find_spec(f"jaxcade.{name}")) and ours.origin:
            is_package = ours.submodule_search_locations is not None
            return ModuleSpec(name, _AliasLoader(name, ours.origin), origin=ours.origin, is_package=is_package)
        return PathFinder.find_spec(name, self._users_folders) if name.count(".") == 1 else None


def alias(name: str, users_folders: list[str] | None = None) -> None:
    """Called by a module as it is imported. Under a short name it gives way to jaxcade's package of that name."""
    if "." not in name:
        sys.modules[name] = importlib.import_module(f"jaxcade.{name}")
        sys.meta_path.insert(0, _AliasFinder(name, users_folders or []))


def alias_unless_taken(name: str, file: str) -> None:
    """A user's own module of that name comes first, wherever on the path it is."""
    spec = PathFinder.find_spec(name, [each for each in sys.path if Path(each) != Path(file).parent])
    if spec and spec.loader and spec.origin:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    else:
        alias(name, list(spec.submodule_search_locations or ()) if spec else [])
