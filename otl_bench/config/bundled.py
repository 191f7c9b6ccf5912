"""The configs that are distributed with the package."""

from pathlib import Path

from otl_bench._utils.declarations import PACKAGE_DIRECTORY

# A wheel has them inside the package, and a checkout beside it.
_IS_WHEEL = (PACKAGE_DIRECTORY / "configs").is_dir()
CONFIG_DIRECTORY = (PACKAGE_DIRECTORY if _IS_WHEEL else PACKAGE_DIRECTORY.parent) / "configs"


def list_bundled_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIG_DIRECTORY.glob("*.yaml"), key=lambda path: path.stem)}
