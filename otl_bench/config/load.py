"""Find, parse and validate a config. Every error names its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from otl_bench.config.base import BaseExperimentConfig
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.document import Document
from otl_bench.config.experiment import ExperimentConfig, RegressionConfig
from otl_bench.config.ratings import RATING_KINDS, RatingsConfig
from otl_bench.config.section import ConfigError
from otl_bench.datasets.names import REGRESSION_TABLES
from otl_bench.errors import InputError, KeyPath, format_unknown_name_error
from otl_bench.schema.label_types import NUMERIC


@dataclass(frozen=True)
class Config[Experiment = Any]:
    experiment: Experiment  # an ExperimentConfig or a RatingsConfig
    directory: Path  # the paths and modules that the config names are relative to it
    document: Document

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert a ConfigError, which only the data may reveal, to an InputError with the file and the line."""
        try:
            yield
        except ConfigError as error:
            raise self.document.create_error(error.key_path, str(error)) from None


def load_config(name: str | PathLike[str]) -> Config:
    """`name` is a path, or the name of a bundled config."""
    name = fspath(name)
    path = Path(name)
    if not path.is_file():
        bundled_configs = list_bundled_configs()
        if name not in bundled_configs:
            message = format_unknown_name_error("bundled config", path.stem, bundled_configs)
            raise InputError(f"{name}: no such file, and an {message}")
        path = bundled_configs[name]
    document = Document(path, name)
    try:
        experiment = _select_schema(document).model_validate(document.data)
    except ValidationError as error:
        raise document.create_error(*_describe_first_error(error, document)) from None
    return Config(experiment, path.parent.resolve(), document)


def _select_schema(document: Document) -> type[BaseExperimentConfig]:
    kind, dataset = _get_dataset_kind(document), document.data.get("dataset")
    if kind in RATING_KINDS:
        return RatingsConfig
    is_numeric = isinstance(dataset, dict) and dataset.get("label_type") == NUMERIC.name
    return RegressionConfig if is_numeric or kind in tuple(REGRESSION_TABLES) else ExperimentConfig


def _get_dataset_kind(document: Document) -> object:
    dataset = document.data.get("dataset")
    return dataset.get("kind") if isinstance(dataset, dict) else dataset


def _describe_first_error(validation_error: ValidationError, document: Document) -> tuple[KeyPath, str]:
    details = validation_error.errors()[0]
    key_path = details["loc"]
    if key_path[:2] == ("dataset", _get_dataset_kind(document)):
        key_path = key_path[:1] + key_path[2:]  # pydantic inserts the tag of a discriminated union
    error = details.get("ctx", {}).get("error")
    if isinstance(error, ConfigError):
        return key_path + error.key_path, str(error)
    if error is not None:
        return key_path, str(error)
    if details["type"] == "missing":
        is_key = isinstance(key_path[-1], str)
        return key_path, f"the key {key_path[-1]!r} is missing" if is_key else "expected two numbers"
    message = "expected keys and values" if details["type"].startswith(("model", "dict")) else details["msg"].lower()
    if isinstance(details["input"], str):
        message += f", not {str(details['input'])!r}"
    return key_path, message
