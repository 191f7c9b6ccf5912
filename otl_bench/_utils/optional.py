"""Import the optional libraries of the third-party baselines."""

import sys
from types import ModuleType

from otl_bench._utils.cache import import_untimed

_LAST_VOWPAL_WABBIT_PYTHON = (3, 14)


def format_missing_module_error(module: str, required_by: str) -> str:
    package = module.partition(".")[0]
    message = f"{required_by} needs the package {package}, which is not installed"
    if package == "vowpalwabbit" and sys.version_info[:2] > _LAST_VOWPAL_WABBIT_PYTHON:
        python_version = "{}.{}".format(*sys.version_info)
        return f"{message}: it has no build for Python {python_version}. Install the extra `peers` under Python 3.14"
    return f"{message}: run pip install '.[peers]' in the clone"


def import_optional_module(module: str, required_by: str) -> ModuleType:
    try:
        return import_untimed(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise ModuleNotFoundError(format_missing_module_error(module, required_by), name=error.name) from None
