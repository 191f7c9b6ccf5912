"""From the upstream files of a tabular data set to its domains."""

from collections.abc import Mapping, Sequence

import pandas as pd

from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.datasets.names import TABLE_DATASETS
from otl_bench.datasets.pinned import fetch_table_files
from otl_bench.io.options import ReadOptions
from otl_bench.io.tables import read_table
from otl_bench.schema.columns import ColumnType
from otl_bench.schema.inference import infer_schema

# Reasons for dropping a column
DOMAIN_COLUMN = "the domain column"
TIME_COLUMN = "time, which the row order carries"
IDENTIFIER = "an identifier"


def read_tables(
    dataset_name: str, column_names: list[str] | None = None, encoding: str | None = None
) -> dict[str, pd.DataFrame]:
    options = ReadOptions(encoding=encoding, column_names=column_names, is_labeled=False)
    return {name: read_table(path, options) for name, path in fetch_table_files(dataset_name).items()}


def pop_labels(domains: Mapping[str, pd.DataFrame], label: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return the features and the labels of all domains. The first level of their index is the domain's name."""
    table = pd.concat(domains)
    return table.drop(columns=label), table[label]


def build_dataset(
    dataset_name: str,
    table: pd.DataFrame,
    labels: pd.Series,
    classes: Sequence[str],
    credit: str,
    dropped_reasons: Mapping[str, str] | None = None,
    types: Mapping[str, ColumnType] | None = None,
) -> Dataset:
    """`labels` are class indices or, without `classes`, numbers."""
    layout = TABLE_DATASETS[dataset_name]
    schema, X = infer_schema([table], types, excluded=dropped_reasons)
    y = labels.astype(int if classes else float).to_numpy()
    masks = {name: table.index.get_level_values(0) == name for name in layout.domain_names}
    return Dataset(
        {name: Domain(X[mask].reset_index(drop=True), y[mask]) for name, mask in masks.items()},
        list(classes),
        column_names=list(X.columns),
        credit=credit,
        column_records=schema.records,
        is_ordered=layout.is_ordered,
    )
