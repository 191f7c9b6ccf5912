"""A digest of the code that determines a run. Comments, docstrings and formatting do not change it."""

import ast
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

# Every other module is included. No run can depend on these, because they are the last layers of imports.
_PRESENTATION_PACKAGES = ("report", "cli")


def compute_code_fingerprint(external_modules: Iterable[str] = (), config_directory: Path = Path()) -> str:
    """Digest this package, the versions of its libraries, and `external_modules` with the modules they import."""
    return compute_digest(_get_package_fingerprint(), _compute_external_fingerprint(external_modules, config_directory))


def compute_package_digest(directory: Path, cache_directory: Path) -> str:
    """Parsing a whole package takes most of a second, so the digest is cached under that of the raw bytes."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*.py")}
    names = sorted(name for name in paths if name.partition("/")[0] not in _PRESENTATION_PACKAGES)
    sources = [paths[name].read_bytes() for name in names]
    cache_path = cache_directory / compute_digest(sys.version, names, *sources)
    with suppress(OSError, ValueError):
        digest = cache_path.read_text("ascii")
        if re.fullmatch("[0-9a-f]{24}", digest):  # a truncated file is recomputed
            return digest
    digest = compute_digest(names, *map(_normalize_source, sources))
    with suppress(OSError):
        cache_directory.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(digest, "ascii")
    return digest


@cache
def _get_package_fingerprint() -> str:
    cache_directory = platformdirs.user_cache_path("otl-bench") / "fingerprints"
    versions = [get_versions()[name] for name in NUMERICAL_LIBRARIES]
    return compute_digest(versions, compute_package_digest(PACKAGE_DIRECTORY, cache_directory))


def _compute_external_fingerprint(modules: Iterable[str], config_directory: Path) -> str:
    """An installed library is digested byte by byte, and its imports are not followed."""
    contents = []
    pending = list(modules)
    visited = {"", "__main__", "otl_bench", *NUMERICAL_LIBRARIES.values()}
    while pending:
        name = pending.pop()
        if name in visited or (name in sys.stdlib_module_names and not (config_directory / f"{name}.py").exists()):
            continue
        visited.add(name)
        for path in find_module_files(name, config_directory):
            source = path.read_bytes()
            if {"site-packages", "dist-packages"}.isdisjoint(path.parts):
                contents.append(_normalize_source(source))
                pending += _list_imported_modules(source)
            else:
                contents.append(source)
    return compute_digest(*contents)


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


def _list_imported_modules(source: bytes) -> list[str]:
    tree = _parse_source(source)
    names = []
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module or "")
    return [name.partition(".")[0] for name in names]
