"""A digest of the code that determines a run. Comments, docstrings and formatting do not change it."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.hashing import compute_digest
from otl_bench.config.modules import find_module_files
from otl_bench.experiment.provenance import NUMERICAL_LIBRARIES, get_versions
from otl_bench.registry import get_exports

type ModuleIndex = dict[str, tuple[str, list[str]]]  # each module's digest, and the modules that it imports


def compute_code_fingerprint(modules: Iterable[str], config_directory: Path) -> str:
    """Digest `modules`, everything that they import, and the versions of the numerical libraries.

    An installed library is digested byte by byte, and only its use of this package is followed.
    """
    index = _index_own_package()
    digests = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        name = name if name.startswith("otl_bench") else name.partition(".")[0]
        is_standard = name in sys.stdlib_module_names and not (config_directory / f"{name}.py").exists()
        if name in digests or is_standard or name in ("", "__main__", *NUMERICAL_LIBRARIES.values()):
            continue
        if name.startswith("otl_bench"):
            digests[name], imported_names = index.get(name, ("", []))
        else:
            digests[name], imported_names = _describe_external_module(name, config_directory)
        pending += imported_names
    return compute_digest([get_versions()[name] for name in NUMERICAL_LIBRARIES], digests)


def index_package(directory: Path, cache_directory: Path) -> ModuleIndex:
    """Parsing a whole package takes most of a second, so the index is cached under the digest of the raw bytes.

    The registry is left out: it names every learner, and imports only those that a run asks for.
    """
    paths = [path for path in sorted(directory.rglob("*.py")) if path != directory / "registry.py"]
    sources = {".".join(path.relative_to(directory.parent).with_suffix("").parts): path.read_bytes() for path in paths}
    cache_path = cache_directory / compute_digest(sys.version, list(sources), *sources.values())
    with suppress(OSError, ValueError):
        return json.loads(cache_path.read_bytes())
    index = {
        name: (compute_digest(_normalize_source(source)), [x for x in _list_imports(source) if x in sources])
        for name, source in sources.items()
    }
    with suppress(OSError):
        cache_directory.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(json.dumps(index), "ascii")
    return index


@cache
def _index_own_package() -> ModuleIndex:
    return index_package(PACKAGE_DIRECTORY, platformdirs.user_cache_path("otl-bench") / "modules")


def _describe_external_module(name: str, config_directory: Path) -> tuple[str, list[str]]:
    contents, imported_names = [], []
    for path in find_module_files(name, config_directory):
        source = path.read_bytes()
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        contents.append(source if is_installed else _normalize_source(source))
        if not is_installed or b"otl_bench" in source:
            imported_names += [x for x in _list_imports(source) if not is_installed or x.startswith("otl_bench")]
        if b"otl_bench" in source:  # it may reach any export that it names
            words = set(re.findall(r"\w+", _normalize_source(source).decode(errors="replace")))
            imported_names += [module for export, module in get_exports().items() if export in words]
    return compute_digest(*contents), imported_names


def _parse_source(source: bytes) -> ast.Module | None:
    """Return None for invalid code, whose error the run reports."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return ast.parse(source)
    return None


def _normalize_source(source: bytes) -> bytes:
    tree = _parse_source(source)
    if tree is None:
        return source
    _remove_docstrings(tree)
    return ast.dump(tree, annotate_fields=False).encode()


def _remove_docstrings(node: ast.AST) -> None:
    """Remove every statement without an effect: a bare constant, such as a docstring, and `pass`."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if children := getattr(node, field, None):
            children[:] = [child for child in children if not _is_no_op(child)]
            for child in children:
                _remove_docstrings(child)


def _is_no_op(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _list_imports(source: bytes) -> list[str]:
    """`from a import b` gives `a` and `a.b`, as `b` may be a module."""
    tree = _parse_source(source)
    names = []
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
