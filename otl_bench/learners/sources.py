"""Source domains as a learner sees them: labelled rows, their sample weights, and the columns that they cover."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from otl_bench._numeric.rows import Array, Rows, mask_source_columns
from otl_bench._utils.hashing import create_rng

# A count of leading columns, a boolean mask, or indices, ranges and names, alone or in a list. None is all columns.
type ColumnSelection = int | range | slice | str | Array | Sequence[int | range | slice | str] | None
type SourceColumns = ColumnSelection | Mapping[Any, ColumnSelection]  # a mapping has one selection for each source


@dataclass(frozen=True)
class Source:
    name: Hashable
    rows: Rows
    labels: Array
    weights: Array  # all above 0
    columns: Array | None  # a feature mask, or None for all columns

    def resample_rows(self, shuffle: bool, seed: int | None) -> tuple[Rows, Array]:
        """Return the rows and labels of one epoch, each row sampled in proportion to its weight.

        The sampling is systematic, so equal weights give every row exactly once.
        """
        n_samples = len(self.labels)
        indices = np.arange(n_samples)
        if n_samples and self.weights.min() != self.weights.max():
            cumulative_weights = np.cumsum(self.weights / self.weights.max())
            offset = create_rng(seed, self.name, "draw").uniform()
            sample_points = (indices + offset) * (cumulative_weights[-1] / n_samples)
            indices = np.searchsorted(cumulative_weights, sample_points, side="right").clip(max=n_samples - 1)
        if shuffle:
            indices = indices[create_rng(seed, self.name).permutation(n_samples)]
        return self.rows[indices], self.labels[indices]


@dataclass(frozen=True)
class Sources:
    each: list[Source]  # one item for each source, in the order of their first rows
    pooled: Source  # all rows in the order given, on the union of the columns
    domain: Array  # each pooled row's source name

    def __deepcopy__(self, _: object) -> Sources:
        return self

    def copy_if_borrowed(self) -> Sources:
        """Return sources that are safe to retain: a caller may modify its matrix after `fit`."""
        matrix = self.pooled.rows.matrix.copy()
        pooled, *per_source = (
            replace(source, rows=Rows(matrix, source.rows.order, feature_types=source.rows.feature_types))
            for source in (self.pooled, *self.each)
        )
        return Sources(per_source, pooled, self.domain)


def split_sources(
    rows: Rows,
    labels: Array,
    domain: ArrayLike | None,
    sample_weight: ArrayLike | None,
    columns: SourceColumns,
    feature_names: Array | None,
) -> Sources:
    """Split stacked rows by `domain`. A row of weight 0 is dropped, and a value outside its source's columns is 0."""
    weights = validate_sample_weight(sample_weight, len(rows))
    domain = validate_domain(domain, len(rows))
    unique_names, first_indices, codes = np.unique(domain, return_index=True, return_inverse=True)
    source_names = unique_names.tolist()
    masks = resolve_source_masks(columns, source_names, rows.n_features, feature_names)
    if any(mask is not None for mask in masks):
        rows = mask_source_columns(rows, codes, masks)
    used_indices = np.flatnonzero(weights)
    grouped_indices = used_indices[np.argsort(codes[used_indices], kind="stable")]
    indices_by_code = np.split(grouped_indices, np.searchsorted(codes[grouped_indices], range(1, len(source_names))))

    def create_source(name: Hashable, indices: Array, mask: Array | None) -> Source:
        return Source(name, rows[indices], labels[indices], weights[indices], mask)

    per_source = [
        create_source(source_names[code], indices_by_code[code], masks[code])
        for code in np.argsort(first_indices)
        if len(indices_by_code[code])
    ]
    if len(per_source) == 1:
        return Sources(per_source, per_source[0], domain[used_indices])
    partial_masks = [source.columns for source in per_source if source.columns is not None]
    union_mask = np.logical_or.reduce(partial_masks) if len(partial_masks) == len(per_source) else None
    return Sources(per_source, create_source("pooled", used_indices, union_mask), domain[used_indices])


def validate_domain(domain: ArrayLike | None, n_samples: int) -> Array:
    names = np.full(n_samples, "source") if domain is None else np.asarray(domain)
    if names.shape != (n_samples,):
        raise ValueError(f"domain needs one name for each of the {n_samples} rows, but has the shape {names.shape}")
    return names


def validate_sample_weight(sample_weight: ArrayLike | None, n_samples: int) -> Array:
    weights = np.ones(n_samples) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {n_samples} rows")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and the weights must not all be zero")
    return weights


def compute_effective_sample_size(weights: Array) -> float:
    """Return Kish's effective sample size, (Σw)²/Σw²."""
    normalized_weights = weights / weights.sum()
    return float(1 / (normalized_weights @ normalized_weights))


def get_source_selections(columns: SourceColumns, source_names: Sequence[Hashable]) -> list[ColumnSelection]:
    if not isinstance(columns, Mapping):
        return [columns] * len(source_names)
    known_names = set(source_names)
    if unknown_names := [name for name in columns if name not in known_names]:
        raise ValueError(f"columns names {unknown_names}, but the sources are {source_names}")
    return [columns.get(name) for name in source_names]


def resolve_source_masks(
    columns: SourceColumns, source_names: Sequence[Hashable], n_features: int, feature_names: Array | None
) -> list[Array | None]:
    """Return each source's feature mask, which is None if it covers all columns."""
    selections = get_source_selections(columns, source_names)
    return [resolve_feature_mask(selection, n_features, feature_names) for selection in selections]


def resolve_feature_mask(selection: ColumnSelection, n_features: int, feature_names: Array | None) -> Array | None:
    indices = resolve_column_indices(selection, n_features, feature_names)
    if indices is None:
        return None
    mask = np.zeros(n_features, bool)
    mask[indices] = True
    return None if mask.all() else mask


def resolve_column_indices(selection: ColumnSelection, n_features: int, feature_names: Array | None) -> Array | None:
    """Return the selected columns' indices, in the order listed."""
    if selection is None:
        return None
    if isinstance(selection, int | np.integer):
        selection = range(selection)
    is_index_array = isinstance(selection, np.ndarray) and selection.dtype.kind in "biu"
    items: Any = selection
    if is_index_array or isinstance(selection, range | slice | str) or all(isinstance(item, bool) for item in items):
        items = [selection]
    all_indices = np.arange(n_features)
    selected = []
    for item in items:
        if isinstance(item, str):
            if feature_names is None or item not in feature_names:
                raise ValueError(f"columns names {item!r}, which is not a column of X")
            item = feature_names == item
        try:
            if isinstance(item, range):  # NumPy would iterate over it in Python
                selected.append(all_indices[np.arange(item.start, item.stop, item.step)])
            else:
                selected.append(np.ravel(all_indices[item]))
        except IndexError:
            raise ValueError(f"columns holds {item!r}, which does not fit the {n_features} columns of X") from None
    indices = np.concatenate(selected)
    if not len(indices):
        raise ValueError("columns leaves a source without any column")
    return indices
