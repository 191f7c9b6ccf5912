"""Read a class's declarations from its source code, because importing scikit-learn and numba takes over a second."""

import ast
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import otl_bench.limits as limits
from otl_bench._utils import parameters
from otl_bench._utils.parameters import Constraint, get_constraint

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_CLASS_HEADER = re.compile(r"class .*\n(?:(?!    def |    @)(?: .*)?\n)*")
_PACKAGE_IMPORT = re.compile(r"\nfrom (otl_bench\.\S+) import (\([^)]*\)|.*)")


class ClassDeclaration(NamedTuple):
    summary: str  # the first line of the docstring
    config_name: str | None  # not inherited
    class_variables: dict[str, Any]  # those with a literal value
    constraints: dict[str, Constraint | None]  # by parameter name


@cache
def read_source(module: str) -> str:
    return PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:]).with_suffix(".py").read_text("utf-8")


def read_declared_imports(module: str) -> dict[str, str]:
    """Map each name that `module` imports under `if TYPE_CHECKING` to the module that defines it."""
    block = next(node for node in ast.parse(read_source(module)).body if isinstance(node, ast.If))
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}


@cache
def read_class_declaration(module: str, class_name: str) -> ClassDeclaration | None:
    """Return None if `class_name` is not a class of this package. Base classes contribute their declarations.

    Only the lines before the class's first method are parsed: whole modules would double the time of `list`.
    """
    source = read_source(module)
    start = source.find(f"\nclass {class_name}(")
    if start >= 0 and (header := _CLASS_HEADER.match(source, start + 1)):
        return _read_class(module, cast(ast.ClassDef, ast.parse(f"{header[0]}    pass").body[0]))
    for imported_module, names in _PACKAGE_IMPORT.findall(source):
        if class_name in re.findall(r"\w+", names):
            return read_class_declaration(imported_module, class_name)
    return None


def _read_class(module: str, node: ast.ClassDef) -> ClassDeclaration:
    class_variables: dict[str, Any] = {}
    constraints: dict[str, Constraint | None] = {}
    for base in reversed(node.bases):
        if inherited := read_class_declaration(module, ast.unparse(base)):
            class_variables |= inherited.class_variables
            constraints |= inherited.constraints
    for statement in node.body:
        if isinstance(statement, ast.AnnAssign) and statement.value:
            name, annotation = ast.unparse(statement.target), ast.unparse(statement.annotation)
            if annotation.startswith("ClassVar"):
                with suppress(ValueError):
                    class_variables[name] = ast.literal_eval(statement.value)
            else:
                constraints[name] = _evaluate_constraint(annotation)
    summary = (ast.get_docstring(node) or "").partition("\n")[0]
    return ClassDeclaration(summary, class_variables.pop("config_name", None), class_variables, constraints)


@cache
def _evaluate_constraint(annotation: str) -> Constraint | None:
    """`annotation` is source code of this package. One that names any other type has no constraint."""
    try:
        return get_constraint(eval(annotation, vars(limits) | vars(parameters)))
    except NameError:
        return None
