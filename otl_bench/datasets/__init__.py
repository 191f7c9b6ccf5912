"""Labelled domains from the built-in data sets. A loader's module is imported on first use."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from otl_bench._utils.declarations import read_declared_imports
from otl_bench.datasets.names import DOWNLOADS, RATING_DATASETS, TABLE_DATASETS
from otl_bench.errors import InputError, format_unknown_name_error
from otl_bench.io.options import FileSpec as FileSpec

if TYPE_CHECKING:
    from otl_bench.datasets.digits import load_digits as load_digits
    from otl_bench.datasets.drift_streams import load_cdol as load_cdol
    from otl_bench.datasets.files import load_files as load_files
    from otl_bench.datasets.images import load_images as load_images
    from otl_bench.datasets.newsgroups import load_newsgroups as load_newsgroups
    from otl_bench.datasets.newsgroups_text import load_newsgroups_text as load_newsgroups_text
    from otl_bench.datasets.office_caltech_images import load_office_caltech_images as load_office_caltech_images
    from otl_bench.datasets.regression_tables import load_abalone as load_abalone
    from otl_bench.datasets.regression_tables import load_beijing as load_beijing
    from otl_bench.datasets.regression_tables import load_dc_bike as load_dc_bike
    from otl_bench.datasets.regression_tables import load_housing as load_housing
    from otl_bench.datasets.regression_tables import load_seoul_bike as load_seoul_bike
    from otl_bench.datasets.regression_tables import load_student as load_student
    from otl_bench.datasets.regression_tables import load_turbine as load_turbine
    from otl_bench.datasets.regression_tables import load_wine_score as load_wine_score
    from otl_bench.datasets.reuters import load_reuters as load_reuters
    from otl_bench.datasets.sentiment import load_sentiment as load_sentiment
    from otl_bench.datasets.sentiment_text import load_sentiment_text as load_sentiment_text
    from otl_bench.datasets.synthetic import load_synthetic as load_synthetic
    from otl_bench.datasets.tables import load_activity as load_activity
    from otl_bench.datasets.tables import load_adult as load_adult
    from otl_bench.datasets.tables import load_bank as load_bank
    from otl_bench.datasets.tables import load_bike as load_bike
    from otl_bench.datasets.tables import load_covertype as load_covertype
    from otl_bench.datasets.tables import load_defects as load_defects
    from otl_bench.datasets.tables import load_diabetes as load_diabetes
    from otl_bench.datasets.tables import load_electricity as load_electricity
    from otl_bench.datasets.tables import load_heart as load_heart
    from otl_bench.datasets.tables import load_occupancy as load_occupancy
    from otl_bench.datasets.tables import load_wine as load_wine
    from otl_bench.datasets.tables import load_wisdm as load_wisdm

_LOADER_MODULES = read_declared_imports(f"{__name__}.__init__")


def fetch_dataset(name: str) -> Path:
    """Download and verify the data set `name` unless it is cached, and return the data directory."""
    if name not in DOWNLOADS:
        raise InputError(format_unknown_name_error("data set to download", name, DOWNLOADS))
    from otl_bench.datasets import corpus, download, pinned, rating_files

    if name in RATING_DATASETS:
        rating_files.fetch_rating_file(name)
    elif name in TABLE_DATASETS:
        pinned.fetch_table_files(name)
    elif name == "cdol":
        pinned.fetch_files(*import_module(f"{__name__}.drift_streams").FILES)
    elif name == "office-caltech-images":
        import_module(f"{__name__}.office_caltech_images").fetch_images()
    else:
        corpus.fetch_corpus(import_module(f"{__name__}.{name.replace('-', '_')}").CORPUS)
    return download.get_data_directory()


def __dir__() -> list[str]:
    return ["fetch_dataset", *_LOADER_MODULES]


if not TYPE_CHECKING:  # so that a type checker rejects a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LOADER_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LOADER_MODULES[name]), name)
