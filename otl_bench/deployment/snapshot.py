"""A model's state as arrays and JSON in one .npz file. It is a cache, which only the same code reads.

It holds data and this package's own classes. A model with any other object in it has no snapshot.
"""

import json
import re
from functools import cache, cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from types import MethodType
from typing import Any

import numpy as np
import scipy.sparse as sp

from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.files import acquire_lock, write_atomically
from otl_bench._utils.hashing import compute_digest
from otl_bench.deployment.description import list_expert_classes
from otl_bench.experiment.provenance import get_versions

_MODEL_MODULE = re.compile(r"otl_bench\.(pipeline|(_numeric|schema|preprocessing|adaptation|learners)(\.\w+)+)")
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set)}
_SPARSE_TYPES = {kind.__name__: kind for kind in (sp.csr_array, sp.csr_matrix, sp.csc_array, sp.csc_matrix)}


class UnknownTypeError(TypeError):
    pass


@cache
def compute_package_fingerprint() -> str:
    return compute_digest(get_versions(), *map(Path.read_bytes, sorted(PACKAGE_DIRECTORY.rglob("*.py"))))


def write_snapshot(path: Path, header: dict[str, Any], model: object) -> None:
    """Raise UnknownTypeError if `model` cannot have a snapshot."""
    encoder = _Encoder()
    documents = {"header": header, "model": encoder.encode(model)}
    members: Any = {name: np.frombuffer(json.dumps(value).encode(), np.uint8) for name, value in documents.items()}
    with acquire_lock(path.with_suffix(".lock")), write_atomically(path) as part, part.open("wb") as file:
        np.savez(file, *encoder.arrays, allow_pickle=False, **members)


class Snapshot:
    """The ZIP format checks each member's CRC as it is read. A corrupt file may raise any exception."""

    def __init__(self, archive: Any) -> None:
        self.archive = archive
        self.header = json.loads(archive["header"].tobytes())
        self._objects: dict[int, Any] = {}

    def read_model(self) -> Any:
        return self._decode(json.loads(self.archive["model"].tobytes()))

    def _decode(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        number, kind, *content = node
        if kind == "object":  # it is registered before its attributes, which may refer to it
            cls = _resolve_class(content[0])
            value = self._objects[number] = object.__new__(cls)
            for name, item in content[1].items():
                object.__setattr__(value, name, self._decode(item))
            if hasattr(value, "get_params") and list_expert_classes(getattr(value, "experts", None)):
                raise UnknownTypeError(cls)
        elif kind != "reference":
            self._objects[number] = self._build_value(kind, list(map(self._decode, content)))
        return self._objects[number]

    def _build_value(self, kind: str, items: list[Any]) -> Any:
        match kind:
            case "array" | "scalar":
                array = self.archive[f"arr_{items[0]}"]
                return array if kind == "array" else array[()]
            case "strings":
                return np.array(items, object)
            case "dict":
                return dict(zip(items[::2], items[1::2], strict=True))
            case "range" | "slice":
                return (range if kind == "range" else slice)(*items)
            case "record":
                return tuple.__new__(_resolve_class(items[0]), items[1:])
            case "class":
                return _resolve_class(items[0])
            case "method":
                return MethodType(_check_own(getattr(type(items[0]), items[1])), items[0])
            case "partial":
                return partial(items[0], *items[1], **items[2])
        return _CONTAINERS[kind](items)


class _Encoder:
    """A node is a JSON scalar, or a list of the object's number, its kind and its content."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self._numbers: dict[int, tuple[int, object]] = {}  # it keeps each object alive, so that no id is reused

    def encode(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._numbers:
            return [self._numbers[id(value)][0], "reference"]
        number = len(self._numbers)
        self._numbers[id(value)] = number, value
        if decomposed := self._decompose_value(value):
            return [number, decomposed[0], *map(self.encode, decomposed[1])]
        cls = type(value)
        class_name = _get_class_name(cls)
        if isinstance(value, dict | list):
            raise UnknownTypeError(cls)
        names = [name for name in getattr(cls, "__slots__", None) or vars(value) if not _is_cached(cls, name)]
        return [number, "object", class_name, {name: self.encode(getattr(value, name)) for name in names}]

    def _decompose_value(self, value: Any) -> tuple[str, Any] | None:
        match value:
            case np.ndarray() if value.dtype.hasobject and value.ndim == 1:
                return "strings", value.tolist()
            case np.ndarray() | np.generic():
                self.arrays.append(value)
                return "array" if isinstance(value, np.ndarray) else "scalar", [len(self.arrays) - 1]
            case dict() if type(value) is dict:
                return "dict", [item for pair in value.items() for item in pair]
            case range() | slice():
                return type(value).__name__, [value.start, value.stop, value.step]
            case tuple() if type(value) is not tuple:
                return "record", [_get_class_name(type(value)), *value]
            case type():
                return "class", [_get_class_name(value)]
            case MethodType():
                return "method", [value.__self__, _check_own(value.__func__).__name__]
            case partial():
                return "partial", [value.func, value.args, value.keywords]
        return (type(value).__name__, value) if type(value) in _CONTAINERS.values() else None


def _is_cached(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), cached_property)


def _check_own(definition: Any) -> Any:
    if not _MODEL_MODULE.fullmatch(definition.__module__):
        raise UnknownTypeError(definition)
    return definition


def _get_class_name(cls: type) -> str:
    return cls.__name__ if cls in _SPARSE_TYPES.values() else f"{_check_own(cls).__module__}:{cls.__qualname__}"


def _resolve_class(name: str) -> Any:
    if name in _SPARSE_TYPES:
        return _SPARSE_TYPES[name]
    if not _MODEL_MODULE.fullmatch(name.partition(":")[0]) or not isinstance(cls := resolve_name(name), type):
        raise UnknownTypeError(name)
    return _check_own(cls)
