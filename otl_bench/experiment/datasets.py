"""Call the loader that a config's `dataset` section names."""

from pathlib import Path

from otl_bench import datasets
from otl_bench.config.dataset_base import DatasetConfig
from otl_bench.config.files import FilesConfig
from otl_bench.config.section import ConfigError
from otl_bench.config.synthetic import SyntheticConfig
from otl_bench.datasets.domain import Dataset
from otl_bench.errors import ArgumentError


def load_configured_dataset(
    dataset_config: DatasetConfig, config_directory: Path, keep_text: bool = False, seed: int = 0, n_streams: int = 1
) -> Dataset:
    """Load the data set of `dataset_config`.

    Relative paths start at `config_directory`. With `keep_text`, the column that the key `text` names stays text.
    `seed` and `n_streams` apply to synthetic data.
    """
    arguments = dataset_config.get_loader_arguments(config_directory)
    if isinstance(dataset_config, FilesConfig):
        arguments["keep_text"] = keep_text
    elif isinstance(dataset_config, SyntheticConfig):
        arguments |= {"seed": seed, "n_streams": n_streams}
    try:
        return getattr(datasets, f"load_{dataset_config.kind.replace('-', '_')}")(**arguments)
    except ArgumentError as error:
        raise ConfigError(("dataset", *error.key_path), error.message) from None
