"""Import a user's class, and inspect its constructor."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from otl_bench.config.components import AlgorithmConfig
from otl_bench.experiment.workers import start_process, stop_process


def add_import_directory(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))


class Constructor(NamedTuple):
    parameter_names: list[str]
    accepts_any_name: bool = False
    uses_sources: bool = False  # of a user's class: whether it is fitted on them without `pretrain`
    type_error: str = ""  # of a user's class that is for the other label type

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


def inspect_user_classes(algorithms: list[AlgorithmConfig], config_directory: Path) -> dict[str, Constructor]:
    """Inspect each class in a worker process, since users' code is never imported in this one. Key them by label."""
    constructors = {}
    process = None
    try:
        for algorithm in algorithms:
            process = process or start_process()
            future = process.submit(_inspect_user_class, algorithm, config_directory)
            if future.exception() is None:
                constructors[str(algorithm.label)] = future.result()
            else:  # its runs then fail in the same way, and report the cause
                constructors[str(algorithm.label)] = Constructor([], accepts_any_name=True)
                stop_process(process)
                process = None
    finally:
        if process:
            stop_process(process)
    return constructors


def _inspect_user_class(algorithm: AlgorithmConfig, config_directory: Path) -> Constructor:
    add_import_directory(config_directory)
    factory = resolve_name(str(algorithm.class_path))
    constructor = inspect_constructor(factory)
    model = factory
    if not isinstance(factory, type):
        with suppress(Exception):  # the function may need an argument that only a run provides
            model = factory(**algorithm.parameters)
    fit = getattr(model, "fit", None)
    constructor = constructor._replace(uses_sources=callable(fit) and "domain" in inspect.signature(fit).parameters)
    from otl_bench.learners.row_by_row import check_estimator_type

    try:
        check_estimator_type(model, algorithm.label_type)
    except TypeError as error:
        return constructor._replace(type_error=str(error))
    return constructor
