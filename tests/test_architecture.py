"""Imports follow the order of the layers, and only the command line prints."""

import ast
import re

import pytest

from tests.support import ROOT

LAYERS = [
    ("__init__", "errors", "limits", "registry", "_utils"),  # the registry reads declarations through _utils
    ("_numeric",),
    ("io",),
    ("schema",),
    ("datasets",),
    ("preprocessing",),
    ("adaptation",),
    ("learners",),
    ("pipeline",),
    ("evaluation",),
    ("ratings",),
    ("config",),
    ("results",),
    ("experiment",),
    ("deployment",),
    ("report",),
    ("cli", "__main__"),
]
LAYER_INDICES = {package: index for index, packages in enumerate(LAYERS) for package in packages}
ALLOWED_IMPORTS = {("experiment/api.py", "report")}
PACKAGE = ROOT / "otl_bench"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py"))}
OUTPUT_NAMES = {"print", "click.echo", "click.secho", "sys.stdout", "sys.stderr"}


def find_imported_packages(source, path):
    """Return the subpackages that `source` names in an import statement or in a string."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = ["otl_bench", *path.split("/")][: -node.level] if node.level else []
            names += [".".join(filter(None, [*parents, node.module, alias.name])) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.append(node.value)
    packages = {match[1] for name in names if (match := re.fullmatch(r"otl_bench\.(\w+)[\w.:]*", name))}
    # Any other name is an export, which the registry imports from a layer that the statement does not show.
    return {package for package in packages if package not in ("__version__", "algorithms")}


def find_layer_violations(source, path):
    layer_index = LAYER_INDICES[path.split("/")[0].removesuffix(".py")]
    return sorted(
        package
        for package in find_imported_packages(source, path)
        if LAYER_INDICES.get(package, len(LAYERS)) > layer_index and (path, package) not in ALLOWED_IMPORTS
    )


def test_imports_go_only_to_earlier_layers():
    """The registry names every export, but imports none until it is used."""
    violations = {
        path: find_layer_violations(source, path) for path, source in SOURCES.items() if path != "registry.py"
    }
    assert {path: packages for path, packages in violations.items() if packages} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import otl_bench.config.load",
        "from otl_bench import config",
        "from otl_bench import PA",
        "from ..config import load",
        "def load():\n    from otl_bench.config.load import load_config",
        "import_module('otl_bench.config.load')",
        "import_module(f'otl_bench.config.{name}')",
    ],
)
def test_every_form_of_import_is_detected(source):
    assert find_layer_violations(source, "datasets/example.py")


def find_imported_modules(path, modules):
    """Add the package's modules that `path` imports, directly or not, to `modules`."""
    for name in re.findall(r"from otl_bench\.([\w.]+) import", SOURCES.get(path, "")):
        if name != "registry" and (imported_path := f"{name.replace('.', '/')}.py") not in modules:
            modules.add(imported_path)
            find_imported_modules(imported_path, modules)
    return modules


@pytest.mark.parametrize("package", ["schema", "learners", "pipeline.py"])
def test_learners_and_schemas_import_no_parser(package):
    modules = {name for path in SOURCES if path.startswith(package) for name in find_imported_modules(path, set())}
    assert "schema/cells.py" in modules
    assert [name for name in modules if name.startswith(("io/", "datasets/"))] == []


def test_only_the_command_line_prints():
    printing_paths = {
        path
        for path, source in SOURCES.items()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in OUTPUT_NAMES
    }
    assert {path.split("/")[0] for path in printing_paths} == {"cli"}
