"""Choose the treatment of each column, from its declared type or, for a bare matrix, from its own values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import (
    EMBEDDING,
    INDICATOR,
    NUMERIC,
    UNSCALED,
    WORD,
    Array,
    Matrix,
    Rows,
    convert_to_dense,
    select_columns,
    stack_rows,
)
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.settings import FREQUENT_SHARE, MEASUREMENT_MEAN, TABLE_SHARES
from otl_bench.schema.labels import bin_labels

MAX_SELECTED_COLUMNS = 128  # of the dense view, for the learners whose cost per column is high
_SAMPLE_SIZE = 4096
_LABEL_BIN_COUNT = 4


class DenseColumns(NamedTuple):
    indices: Array  # the most relevant first
    min_scales: Array  # lower bounds of their standard deviations; 1 for an indicator
    is_unscaled: Array


class FeatureLayout(NamedTuple):
    table: DenseColumns
    embedding: DenseColumns
    sparse_mask: Array | None  # None if every column of the sparse view is in the table view too
    sparse_share: float  # of the sample's non-zeros that only the sparse view has


def is_layout_declared(rows: Rows) -> bool:
    """Return whether the columns' types decide the layout, whatever their values."""
    types = rows.feature_types
    return types is not None and int(np.isin(types, (NUMERIC, UNSCALED, INDICATOR)).sum()) <= MAX_SELECTED_COLUMNS // 2


def choose_layout(sources: Sequence[Source]) -> FeatureLayout:
    """Measurements go to the dense view, and counts and indicators to the sparse view.

    Up to MAX_SELECTED_COLUMNS of the latter join the dense view too. For a bare matrix, their number rises gradually
    from 0 for text to the maximum for a table, so that no statistic has a threshold at which the model changes much.
    """
    rows = sources[0].rows
    no_columns = np.empty(0, np.intp)
    types = rows.feature_types
    empty_view = DenseColumns(no_columns, np.empty(0), np.empty(0, bool))
    text_layout = FeatureLayout(empty_view, empty_view, np.ones(rows.n_features, bool), 1.0)
    if types is not None and (types == WORD).all():
        return text_layout
    X, labels, n_covering = _sample_sources(sources)
    entries = sp.csr_array(X)
    nonzero_counts = np.bincount(entries.indices, entries.data != 0, rows.n_features)
    if types is None:
        sums = np.bincount(entries.indices, entries.data, rows.n_features)
        negative_counts = np.bincount(entries.indices[entries.data < 0], minlength=rows.n_features)
        is_numeric = (sums > MEASUREMENT_MEAN * n_covering) | (negative_counts > FREQUENT_SHARE * n_covering)
        is_frequent = nonzero_counts >= FREQUENT_SHARE * n_covering + 2
        is_frequent |= is_numeric
        frequent_share = nonzero_counts[is_frequent].sum() / max(nonzero_counts.sum(), 1)
        max_column_count = round(np.interp(frequent_share, TABLE_SHARES, (0, MAX_SELECTED_COLUMNS)))
        # In a table, a column without zeros is no count, whatever its mean.
        is_numeric |= (nonzero_counts == n_covering) & (n_covering > 0) & (max_column_count == MAX_SELECTED_COLUMNS)
        if not max_column_count and not is_numeric.any():
            return text_layout
        is_candidate = ~is_numeric
        is_embedding = np.zeros(rows.n_features, bool)
    else:
        is_numeric = np.isin(types, (NUMERIC, UNSCALED))
        is_candidate, is_embedding = types == INDICATOR, types == EMBEDDING
        max_column_count = MAX_SELECTED_COLUMNS
    candidates = np.flatnonzero(is_candidate) if max_column_count else no_columns
    candidates = candidates[np.argsort(-nonzero_counts[candidates], kind="stable")[: 4 * max_column_count]]
    columns = np.concatenate([np.flatnonzero(is_numeric), candidates])
    values = convert_to_dense(select_columns(X, columns))
    min_scales = _compute_min_scales(values) if types is None else 1.0 * (types[columns] == INDICATOR)
    order = np.argsort(-_compute_relevance(values, labels), kind="stable")
    is_kept = is_numeric[columns[order]] | (np.cumsum(~is_numeric[columns[order]]) <= max_column_count)
    order = order[is_kept]
    is_measurement = min_scales[order] != 1
    if is_measurement.sum() <= MAX_SELECTED_COLUMNS // 2:  # class means miss interactions, so keep all that fit
        order = np.concatenate([order[is_measurement], order[~is_measurement]])
    sparse_mask = ~(is_numeric | is_embedding)
    is_sparse_only = sparse_mask.copy()
    is_sparse_only[columns[order]] = False
    sparse_share = nonzero_counts[is_sparse_only].sum() / max(nonzero_counts[sparse_mask].sum(), 1)
    is_unscaled = np.zeros(rows.n_features, bool) if types is None else types == UNSCALED
    table = DenseColumns(columns[order], min_scales[order], is_unscaled[columns[order]])
    embedding = DenseColumns(np.flatnonzero(is_embedding), np.ones(is_embedding.sum()), is_unscaled[is_embedding])
    return FeatureLayout(table, embedding, sparse_mask if is_sparse_only.any() else None, float(sparse_share))


def _sample_sources(sources: Sequence[Source]) -> tuple[Matrix, Array, Array]:
    """Return evenly spaced rows, their labels, and for each column the number of those rows that cover it."""
    step = -(-sum(len(source.labels) for source in sources) // _SAMPLE_SIZE)
    n_covering = np.zeros(sources[0].rows.n_features)
    for source in sources:
        n_covering[slice(None) if source.columns is None else source.columns] += len(source.labels[::step])
    X = stack_rows([source.rows[::step].copy_matrix() for source in sources])
    return X, np.concatenate([source.labels[::step] for source in sources]), n_covering


def _compute_min_scales(values: Array) -> Array:
    """Standardizing a column that is mostly 0 would let its rare values dominate every distance."""
    ranges = np.ptp(values, axis=0)
    is_indicator = ((values == 0) | (values == 1)).all(axis=0) & (ranges > 0)
    return np.where(is_indicator, 1.0, ranges / 8 * np.mean(values == 0, axis=0))


def _compute_relevance(values: Array, labels: Array) -> Array:
    """Return the share of each column's variance that lies between the classes, or ranges of numeric labels."""
    labels = bin_labels(labels, _LABEL_BIN_COUNT) if labels.dtype.kind == "f" else labels
    centered = values - values.mean(axis=0)
    membership = sp.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    between = ((membership @ centered) ** 2 / np.maximum(np.bincount(labels), 1)[:, None]).sum(axis=0)
    total = (centered**2).sum(axis=0)
    return np.round(between / np.where(total > 0, total, 1), 9)  # rounding must not decide the order
