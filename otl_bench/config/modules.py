"""Locate the modules that a config names, without importing them."""

from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path


def find_module_spec(name: str, config_directory: Path) -> ModuleSpec | None:
    """Find a top-level module. One in `config_directory` takes precedence, unless it is only a plain directory."""
    local_spec = PathFinder.find_spec(name, [str(config_directory)])
    if local_spec and local_spec.origin:
        return local_spec
    if name == "__main__":  # worker processes cannot import it
        return None
    return find_spec(name) or local_spec


def find_module_files(name: str, config_directory: Path) -> list[Path]:
    """List the source files of a top-level module or package."""
    spec = find_module_spec(name, config_directory)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return sorted(path for location in spec.submodule_search_locations for path in Path(location).rglob("*.py"))
    return [Path(spec.origin)] if spec.origin and spec.has_location else []
