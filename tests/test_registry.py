"""The exports: their declarations, docstrings and types, and the cost of naming them."""

import dataclasses
import os
import re
import sys

import pytest

import otl_bench
from benchmarks.api_page import get_public_objects, get_signature, parse_docstring, parse_fields
from otl_bench._utils.parameters import get_constraint
from otl_bench.registry import ComponentSpec, get_components, get_exports
from tests.support import ROOT, run_command, write_config

KINDS = ("algorithm", "regressor", "step", "method", "predictor")
COMPONENTS = {(kind, name): spec for kind in KINDS for name, spec in get_components(kind).items()}


def describe_constraint(constraint):
    return constraint and (constraint.description, constraint.value_type, constraint.is_satisfied(None))


@pytest.mark.parametrize(("kind", "config_name"), COMPONENTS)
def test_the_parsed_declaration_equals_the_class(kind, config_name):
    spec = COMPONENTS[kind, config_name]
    component_class = spec.load_class()
    assert component_class.config_name == config_name
    assert spec.summary == component_class.__doc__.splitlines()[0]
    assert len(spec.summary) <= 80
    for flag, default in ComponentSpec._field_defaults.items():
        assert getattr(spec, flag) == getattr(component_class, flag, default), flag
    expected = {
        field.name: describe_constraint(get_constraint(field.type))
        for field in dataclasses.fields(component_class)
        if field.name not in ("columns", "random_state", "source_models", "tabular")
    }
    actual = {name: describe_constraint(constraint) for name, constraint in spec.constraints.items()}
    if kind == "method":
        assert actual.pop("warmup")
    assert actual == expected


def test_every_export_resolves_and_every_named_class_is_a_component():
    exports = {name: getattr(otl_bench, name) for name in otl_bench.__all__}
    assert {name: item.__module__ for name, item in exports.items()} == get_exports()
    assert {vars(item)["config_name"] for item in exports.values() if "config_name" in vars(item)} == {
        name for _, name in COMPONENTS
    }


def test_every_public_docstring_has_its_parameters_and_an_example():
    omissions = {}
    for title, items in get_public_objects().items():
        for name, item in items.items():
            sections = parse_docstring(item)
            fields = parse_fields(sections.get("Parameters", ""))
            documented = {word for names, _, _ in fields for word in re.findall(r"\w+", names)}
            differences = documented ^ set(get_signature(item).parameters)
            if title != "Loaders" and "Examples" not in sections:
                differences.add("Examples")
            if differences:
                omissions[name] = differences
    assert omissions == {}


def test_mypy_checks_the_parameters_and_methods_of_an_export(tmp_path):
    """The numerical libraries are skipped, which takes most of mypy's time and decides none of these lines."""
    lines = ["from otl_bench import PA", "PA(C=1).fit([[0]], [1])", 'PA(Cee="x")', 'PA(C="x")', "PA().no_such_method()"]
    (tmp_path / "program.py").write_text("\n".join(lines))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}\nno_site_packages = true\nignore_missing_imports = true\nfollow_imports = silent"
    )
    script = "from mypy import api; print(api.run(['program.py', '--cache-dir', 'cache'])[0])"
    output = run_command(sys.executable, "-c", script, cwd=tmp_path)
    errors = re.findall(r"^program.py:(\d+): error: .*\[([\w-]+)\]$", output, re.M)
    assert errors == [("3", "call-arg"), ("4", "arg-type"), ("5", "attr-defined")], output


def test_a_subclass_has_its_own_constraints():
    """JointLogistic's `alpha` must be below 1."""

    class ScaledPA(otl_bench.PAIO):
        alpha: float = 0.5

    X, y = [[1, 0], [0, 1]], ["a", "b"]
    assert ScaledPA(alpha=1.0, random_state=None).fit(X, y).predict(X).tolist() == y
    with pytest.raises(ValueError, match="alpha"):
        otl_bench.JointLogistic(alpha=1.0).fit(X, y)
    with pytest.raises(ValueError, match="C must be"):
        ScaledPA(C=0).fit(X, y)


def test_quick_commands_import_no_numpy(tmp_path):
    config = write_config(tmp_path, dataset={"kind": "digits"}, algorithms=["HomOTLSM"])
    script = f"""
import sys
from click.testing import CliRunner
from otl_bench.cli.main import main
for arguments in (["--help"], ["list"], ["run", {str(config)!r}]):
    print(CliRunner().invoke(main, arguments).output)
    assert "numpy" not in sys.modules, arguments
"""
    output = run_command(sys.executable, "-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert all(text in output for text in ("Usage:", "StackOTL", "HomOTLSM"))
