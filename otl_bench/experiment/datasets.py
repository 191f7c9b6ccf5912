"""Call the loader that a config's `dataset` section names."""

from pathlib import Path

from otl_bench import datasets
from otl_bench.config.dataset_base import DatasetConfig
from otl_bench.config.files import FilesConfig
from otl_bench.config.section import ConfigError
from otl_bench.datasets.domain import Dataset
from otl_bench.errors import ArgumentError


def load_configured_dataset(dataset_config: DatasetConfig, config_directory: Path, keep_text: bool = False) -> Dataset:
    """Load the data set of `dataset_config`.

    Relative paths start at `config_directory`. With `keep_text`, the column that the key `text` names stays text.
    """
    if isinstance(dataset_config, FilesConfig):
        return _load_user_files(dataset_config, config_directory, keep_text)
    arguments = dataset_config.model_dump()
    load = getattr(datasets, f"load_{arguments.pop('kind').replace('-', '_')}")
    return load(**arguments)


def _load_user_files(config: FilesConfig, config_directory: Path, keep_text: bool) -> Dataset:
    try:
        return datasets.load_files(**config.get_loader_arguments(config_directory), keep_text=keep_text)
    except ArgumentError as error:
        raise ConfigError(("dataset", *error.key_path), error.message) from None
