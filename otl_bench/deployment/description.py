"""An unfitted model as JSON: the calls that construct it. Unlike its state, they are valid in later releases."""

import inspect
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping
from pkgutil import resolve_name
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from otl_bench._utils.estimator import DataclassEstimator
from otl_bench.errors import InputError
from otl_bench.registry import get_exports, load_export

type Description = Any  # a JSON scalar, a list, {"call": name, "args": [...], "kwargs": {...}} or {"import": name}

_DATA_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, dict, set, range, slice, float, np.array)}
_SEED_PARAMETERS = ("random_state", "seed")


class Describer:
    """Reads each constructor's arguments from the attributes with their names, as scikit-learn and river clone.

    Defaults are left out. A seed of None becomes 0, because a replay must give the same model.
    """

    def __init__(self) -> None:
        self._recorded_calls: dict[int, Description] = {}

    def record_call(self, factory: Callable[..., Any], /, **arguments: Any) -> Any:
        """Call `factory`, whose result then need not keep its arguments."""
        value = factory(**arguments)
        self._recorded_calls[id(value)] = self._describe_call(_get_import_name(factory), **arguments)
        return value

    def describe(self, value: Any) -> Description:
        if id(value) in self._recorded_calls:
            return self._recorded_calls[id(value)]
        match value:
            case np.generic():
                return self.describe(value.item())
            case float() if not math.isfinite(value):
                return self._describe_call("float", str(value))
            case None | int() | float() | str():
                return value
            case list():
                return list(map(self.describe, value))
            case np.ndarray():
                return self._describe_call("array", value.tolist())
            case range() | slice():
                return self._describe_call(type(value).__name__, value.start, value.stop, value.step)
            case tuple() | set():
                return self._describe_call("set" if isinstance(value, set) else "tuple", list(value))
            case dict():
                return self._describe_call("dict", list(map(list, value.items())))
            case type() | np.ufunc() | FunctionType() | BuiltinFunctionType():
                return {"import": _get_import_name(value)}
        return self._describe_object(value)

    def _describe_object(self, value: object) -> Description:
        factory = type(value)
        args, seeds = [], {}
        kwargs: dict[str, Any] = {}
        for name, parameter in inspect.signature(factory).parameters.items():
            argument = getattr(value, name, parameter.default)
            if name in _SEED_PARAMETERS and argument is None:
                seeds[name] = 0
            elif argument is parameter.default or _is_equal_scalar(argument, parameter.default):
                continue
            elif parameter.kind == parameter.VAR_POSITIONAL:  # river's pipelines keep their steps by name
                args = list(argument.items() if isinstance(argument, Mapping) else argument)
            else:
                kwargs |= argument if parameter.kind == parameter.VAR_KEYWORD else {name: argument}
        description = self._describe_call(_get_import_name(factory), *args, **kwargs | seeds)
        if not isinstance(value, DataclassEstimator) and not _is_reproduced(value, args, kwargs):
            raise InputError(
                f"a deployment stores only a model's constructor arguments, and this {factory.__name__} has other "
                "state. It must be unfitted, and keep each argument in an attribute of the same name"
            )
        return description

    def _describe_call(self, name: str, /, *args: Any, **kwargs: Any) -> Description:
        keywords = {key: self.describe(value) for key, value in kwargs.items()}
        return {"call": name, "args": self.describe(list(args)), "kwargs": keywords}


def build_model(description: Description) -> Any:
    """Make the calls of `description`. This runs the code that `list_imports` names."""
    if isinstance(description, list):
        return list(map(build_model, description))
    if not isinstance(description, dict):
        return description
    if "import" in description:
        return resolve_name(description["import"])
    factory = _find_builtin(description["call"]) or resolve_name(description["call"])
    kwargs = {key: build_model(value) for key, value in description["kwargs"].items()}
    return factory(*build_model(description["args"]), **kwargs)


def list_imports(description: Description) -> Iterator[str]:
    """Yield the name of all code from outside this package."""
    if isinstance(description, dict):
        if "import" in description or not _find_builtin(description["call"]):
            yield description["import" if "import" in description else "call"]
        kwargs = description.get("kwargs", {})
        yield from list_expert_classes(kwargs.get("experts"))
        description = [description.get("args"), *kwargs.values()]
    for item in description if isinstance(description, list) else ():
        yield from list_imports(item)


def list_expert_classes(experts: object) -> list[str]:
    """StackOTL imports each `module:Class` that occurs in its parameter `experts`."""
    return re.findall(r"[\w.]+:[\w.]+", repr(experts))


def _find_builtin(name: str) -> Any:
    if name in get_exports() and isinstance(export := load_export(name), type):
        return export if issubclass(export, DataclassEstimator) else None
    return _DATA_TYPES.get(name)


def _get_import_name(value: Any) -> str:
    """Prefer the shortest path, since a library moves its private modules."""
    module, name = value.__module__, value.__qualname__
    if "<" in name:
        raise InputError(f"a deployment imports {name} when it is opened, so define it at the top level of a module")
    if module.startswith("otl_bench.") and _find_builtin(name) is value:
        return name
    parts = module.split(".")
    paths = [".".join(parts[:count]) for count in range(1, len(parts))]
    return f"{next((path for path in paths if vars(resolve_name(path)).get(name) is value), module)}:{name}"


def _is_equal_scalar(first: object, second: object) -> bool:
    return isinstance(first, int | float | str) and type(first) is type(second) and first == second


def _is_reproduced(value: object, args: list[Any], kwargs: dict[str, Any]) -> bool:
    try:
        return _expand_state(value, ()) == _expand_state(type(value)(*args, **kwargs), ())
    except TypeError, ValueError:
        return False


def _expand_state(value: Any, parents: tuple[int, ...]) -> Any:
    """Return a comparable form of what `copy.deepcopy` would copy, without the states of random generators."""
    if isinstance(value, random.Random | np.random.RandomState | np.random.Generator) or id(value) in parents:
        return None
    if value is None or isinstance(value, int | float | str | bytes | range | re.Pattern):
        return repr(value)
    if callable(value) and hasattr(value, "__qualname__"):
        return value.__qualname__
    if type(value) in (list, tuple, dict):
        parts = value.items() if type(value) is dict else value
    else:
        reduced = value.__reduce_ex__(4)
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    return [_expand_state(part, (*parents, id(value))) for part in parts]
