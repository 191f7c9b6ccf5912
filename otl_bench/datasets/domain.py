"""What a loader returns. Importing this module does not import pandas."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from otl_bench._numeric.rows import Array, Features, Matrix, get_matrix_arrays, is_table, select_field_rows
from otl_bench._utils.hashing import compute_digest
from otl_bench.schema.columns import CellFormat, ColumnRecord, get_declared_types
from otl_bench.schema.label_types import LabelType, get_label_type


class RowRange(NamedTuple):
    """The rows of a file that a domain holds, counted from 1, both ends included."""

    file_id: str  # equal for all paths to one file or worksheet
    first: int
    last: int


@dataclass(frozen=True)
class Domain:
    """Labelled rows. `X` is a DataFrame with declared column types if the data set is a table."""

    X: Features
    y: Array  # numbers, or class indices; of two classes, 1 is the positive one
    columns: Array | None = None  # a mask of the data set's columns that this domain has; None for all
    weights: Array | None = None
    source_order: Array | None = None  # stored permutations, counted from 0
    target_orders: Array | None = None
    row_range: RowRange | None = None
    time: Array | None = None  # sorted numbers or datetime64
    true_labels: Array | None = None  # of a known concept: the labels without their noise
    drift_spans: list[tuple[int, int]] = field(default_factory=list)  # the rows before each drift, and before its end
    origin_digest: str = ""  # of the domain and the indices from which these rows were taken, so as not to hash them

    @cached_property
    def fingerprint(self) -> str:
        if self.origin_digest:
            return self.origin_digest
        times = [] if self.time is None else [self.time.view(np.int64)]
        return compute_digest(self.X.shape, *get_content_parts(self.X), self.y, self.columns, self.weights, *times)

    def take_rows(self, indices: Array) -> Self:
        """Return the rows at the sorted `indices`, without the stored permutations."""
        if len(indices) == len(self.y):
            return self
        is_range = len(indices) and indices[-1] - indices[0] + 1 == len(indices)
        selection = slice(indices[0], indices[-1] + 1) if is_range else indices  # a slice copies no dense data
        rows = select_field_rows(self, ("X", "y", "weights", "time", "true_labels"), selection)
        digest = compute_digest(self.fingerprint, indices)
        return replace(self, **rows, source_order=None, target_orders=None, origin_digest=digest)

    @property
    def n_features(self) -> int:
        return self.X.shape[1] if self.columns is None else int(self.columns.sum())

    def count_classes(self, n_classes: int) -> list[int]:
        return np.bincount(self.y, minlength=n_classes).tolist() if n_classes else []

    def count_shared_rows(self, other: Domain) -> int:
        """Count the rows that both domains take from the same file."""
        if not (self.row_range and other.row_range) or self.row_range.file_id != other.row_range.file_id:
            return 0
        first = max(self.row_range.first, other.row_range.first)
        last = min(self.row_range.last, other.row_range.last)
        return max(last - first + 1, 0)


@dataclass(frozen=True)
class Dataset:
    """Domains with common columns and classes."""

    domains: Mapping[str, Domain]
    classes: list[str]  # empty if the labels are numeric
    column_names: list[str] | None = None
    pairs: tuple[Matrix, Matrix] | None = None  # the same items, unlabelled, on the source's and the target's side
    feature_types: Array | None = None  # of the columns of a matrix, where the loader knows them
    credit: str = ""
    notes: list[str] = field(default_factory=list)
    column_records: list[ColumnRecord] = field(default_factory=list)  # of a table: features and dropped columns
    cell_formats: dict[str, CellFormat] = field(default_factory=dict)  # in which a user's tables were read
    label_format: CellFormat = CellFormat(unit="")  # in which numeric labels were read  # noqa: RUF009
    first_index: int = 0  # of the columns in a user's SVMlight files
    is_ordered: bool = False  # whether the rows of each domain are in time order
    start: Any = None  # the time at which every target's stream starts; None for that of its first row
    allows_lookahead: bool = False  # whether the sources keep their rows from after that time
    # Where the all-zero columns of a very wide sparse matrix were removed: the original index of each remaining
    # column, and the original number of columns.
    original_column_indices: Array | None = None
    n_original_columns: int | None = None

    @property
    def label_type(self) -> LabelType:
        return get_label_type(len(self.classes))


def get_content_parts(X: Features) -> list[object]:
    """Return arguments for `compute_digest` that identify the values of `X`, and a table's names and types."""
    if not is_table(X):
        return [*get_matrix_arrays(X)]
    from otl_bench.schema.images import hash_table_rows

    return [list(get_declared_types(X).items()), hash_table_rows(X)]
