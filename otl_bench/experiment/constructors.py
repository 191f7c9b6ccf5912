"""Import a user's class, and inspect its constructor."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from otl_bench.experiment.workers import start_process, stop_process


def add_import_directory(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))


class Constructor(NamedTuple):
    parameter_names: list[str]
    accepts_any_name: bool = False

    def has_parameter(self, name: str) -> bool:
        return self.accepts_any_name or name in self.parameter_names


def inspect_constructor(factory: Callable[..., Any]) -> Constructor:
    """Inspect a function or a class. A class's `**kwargs` is assumed to reach a base class that has a constructor."""
    owners = [factory]
    if isinstance(factory, type):
        owners += [base for base in factory.__mro__[1:-1] if "__init__" in vars(base)]
    names = []
    for owner in owners:
        parameters = inspect.signature(owner).parameters.values()
        names += [item.name for item in parameters if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)]
        if all(item.kind != item.VAR_KEYWORD for item in parameters):
            return Constructor(names)
    return Constructor(names, accepts_any_name=True)


def inspect_user_classes(class_paths: list[str], config_directory: Path) -> dict[str, Constructor]:
    """Inspect each class in a worker process, since users' code is never imported in this one."""
    constructors = {}
    process = None
    try:
        for class_path in dict.fromkeys(class_paths):
            process = process or start_process()
            future = process.submit(_inspect_user_class, class_path, config_directory)
            if future.exception() is None:
                constructors[class_path] = future.result()
            else:  # its runs then fail in the same way, and report the cause
                constructors[class_path] = Constructor([], accepts_any_name=True)
                stop_process(process)
                process = None
    finally:
        if process:
            stop_process(process)
    return constructors


def _inspect_user_class(class_path: str, config_directory: Path) -> Constructor:
    add_import_directory(config_directory)
    return inspect_constructor(resolve_name(class_path))
