"""Lets mlagents-envs 0.28 run on a current protobuf.

Its generated modules work only with protobuf 3.20, which Flax's dependencies have left behind. But each holds its
schema as a string, and a current protobuf builds the same message classes from that.
"""

import ast
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from jaxcade.envs.names import import_extra


def prepare_mlagents() -> None:
    """Lets `mlagents_envs` load on a current protobuf. Call this before importing anything from that package."""
    import_extra("mlagents_envs", "animalai")
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not (name.startswith("mlagents_envs.") and name.endswith("_pb2")):
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _SchemaLoader(name, spec.origin)
        return spec


class _SchemaLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pb2, descriptor_pool
        from google.protobuf.internal import builder

        if (schema := _schema_in(self.get_data(self.path))) is None:  # generated lately, so it needs no help
            return super().exec_module(module)
        for needed in descriptor_pb2.FileDescriptorProto.FromString(schema).dependency:
            importlib.import_module(needed.removesuffix(".proto").replace("/", ".") + "_pb2")
        names = vars(module)
        names["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(schema)
        builder.BuildTopDescriptorsAndMessages(names["DESCRIPTOR"], module.__name__, names)


def _schema_in(source: bytes) -> bytes | None:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.keyword(arg="serialized_pb", value=ast.Call(args=[ast.Constant(value=str(schema))])):
                return schema.encode("latin1")
    return None
