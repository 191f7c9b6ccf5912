"""Parameter constraints. A class declares each parameter once, as an annotated attribute: `C: PositiveFloat = 5.0`.

This module imports no numerical library, because config validation uses it.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from otl_bench.errors import format_unknown_name_error


class Constraint(NamedTuple):
    description: str
    is_satisfied: Callable[[Any], bool]
    choices: tuple[str, ...] = ()
    value_type: type = object  # float marks a parameter for which 5 and 5.0 are the same value


def require_real(description: str, is_in_range: Callable[[Any], bool]) -> Constraint:
    return Constraint(description, lambda value: _is_number(value, Real) and is_in_range(value), value_type=float)


def require_integer(minimum: int, maximum: int = 2**31 - 1) -> Constraint:
    description = f"an integer from {minimum} to {maximum:,}"
    return Constraint(description, lambda value: _is_number(value, Integral) and minimum <= value <= maximum, (), int)


def _is_number(value: object, number_type: type) -> bool:
    return isinstance(value, number_type) and not isinstance(value, bool)


PositiveFloat = Annotated[float, require_real("a finite number above 0", lambda value: 0 < value < math.inf)]
NonNegativeFloat = Annotated[float, require_real("a finite number of 0 or above", lambda value: 0 <= value < math.inf)]
Fraction = Annotated[float, require_real("a number between 0 and 1, both excluded", lambda value: 0 < value < 1)]
PositiveInt = Annotated[int, require_integer(1)]
Seed = Annotated[int, require_integer(0, 2**32 - 1)] | None
String = Annotated[str, Constraint("a string", lambda value: isinstance(value, str), (), str)]


def get_constraint(annotation: Any) -> Constraint | None:
    """Return the constraint of an Annotated, Literal or bool annotation, each of which may be optional."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is bool:
        return Constraint("true or false", lambda value: value in (True, False), value_type=bool)
    if origin is Literal:
        return Constraint(" or ".join(map(str, arguments)), lambda value: value in arguments, arguments, str)
    if origin is Annotated:
        return next((item for item in arguments if isinstance(item, Constraint)), None)
    if origin is Union and arguments[1:] == (type(None),) and (required := get_constraint(arguments[0])):
        return required._replace(is_satisfied=lambda value: value is None or required.is_satisfied(value))
    return None


def validate_parameter(owner: str, name: str, value: object, constraint: Constraint | None) -> None:
    if constraint is None or constraint.is_satisfied(value):
        return
    if constraint.choices:
        raise ValueError(f"{owner}: {format_unknown_name_error(name, str(value), map(str, constraint.choices))}")
    raise ValueError(f"{owner}: {name} must be {constraint.description}, not {value!r}")


def validate_parameters(estimator: Any) -> None:
    estimator_class: type = type(estimator)
    for name, constraint in _get_class_constraints(estimator_class).items():
        if hasattr(estimator, name):  # a subclass with its own __init__ may omit a parameter
            validate_parameter(estimator_class.__name__, name, getattr(estimator, name), constraint)


@cache
def _get_class_constraints(estimator_class: type) -> dict[str, Constraint | None]:
    return {field.name: get_constraint(field.type) for field in dataclasses.fields(estimator_class)}
