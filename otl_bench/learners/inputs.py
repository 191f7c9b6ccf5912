"""Convert the rows and the labels that a learner or a pipeline is given."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from otl_bench._numeric.rows import (
    WORD,
    Array,
    MatrixLike,
    Rows,
    convert_to_matrix,
    get_matrix_arrays,
    select_field_rows,
)
from otl_bench._utils.cache import LRUCache
from otl_bench.learners.sources import resolve_source_masks, validate_domain, validate_sample_weight
from otl_bench.limits import MAX_VALUE, OUT_OF_RANGE
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.chain import TransformedSources, Transformer, complete_steps, fit_steps, mask_sources
from otl_bench.schema.frames import convert_to_frame, is_table_like


@dataclass(frozen=True)
class SourceData:
    """The stacked rows of all sources before preprocessing. The fields are arguments of `TransferPipeline`."""

    X: Any
    y: Any = None
    domain: Any = None
    sample_weight: Any = None
    columns: Any = None
    feature_types: Array | None = None
    pairs: tuple[MatrixLike, MatrixLike] | None = None
    cache: LRUCache | None = None  # of the steps that were fitted on these rows
    is_target: bool = False  # whether the rows are a stream without sources, from which only types may be taken
    time: Array | None = None  # of each row, for `tune`

    def select_rows(self, indices: Array) -> Self:
        """`columns` must be a dict of masks, and the other arguments arrays."""
        rows = select_field_rows(self, ("X", "y", "domain", "sample_weight", "time"), indices)
        columns = {name: self.columns[name] for name in np.unique(rows["domain"]).tolist()}
        return replace(self, **rows, columns=columns, cache=self.cache and LRUCache(self.cache.max_size))

    def mask_features(self) -> Any:
        """Return `X` without the values outside each source's columns, under the conditions of `select_rows`."""
        names, source_indices = np.unique(self.domain, return_inverse=True)
        return mask_sources(self.X, source_indices, {name: self.columns[name] for name in names.tolist()})


def fit_features(steps: Sequence[Transformer], sources: SourceData, encodes_tables: bool = True) -> TransformedSources:
    """Fit `steps`, after an encoder if the rows are a table. Every table reaches a learner through this function."""
    if sources.cache:
        key = repr([(type(step), step.get_params()) for step in steps])
        return sources.cache.get(key, lambda: fit_features(steps, replace(sources, cache=None), encodes_tables))
    X = sources.X
    is_external = bool(steps) and not isinstance(steps[0], Step)
    if is_table_like(X) and not (is_external and isinstance(X, list)):
        X = convert_to_frame(X)
        steps = complete_steps(steps, X) if encodes_tables else steps
    elif is_external or (steps and steps[0].accepts_tables):  # it may take texts, dicts or NaN
        X = X if getattr(X, "ndim", None) == 2 else np.array(X, object)
    else:
        X = convert_to_matrix(X)
    n_rows = X.shape[0]
    y = None if sources.y is None else validate_labels(sources.y, n_rows, "fit")
    names, source_indices = np.unique(validate_domain(sources.domain, n_rows), return_inverse=True)
    resolved = resolve_source_masks(sources.columns, names.tolist(), X.shape[-1], getattr(X, "columns", None))
    masks = dict(zip(names.tolist(), resolved, strict=True))
    is_used = np.zeros(n_rows, bool) if sources.is_target else validate_sample_weight(sources.sample_weight, n_rows) > 0
    return fit_steps(steps, X, y, source_indices, masks, is_used, sources.feature_types, sources.pairs)


def is_empty_batch(X: Any, y: Any) -> bool:
    return isinstance(y, Sized) and len(y) == 0 and (X.shape[0] if hasattr(X, "shape") else len(X)) == 0


def validate_labels(y: ArrayLike | None, n_samples: int, owner: str) -> Array:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"X has {n_samples} rows, but y has {len(labels)} labels")
    return labels


def convert_to_numbers(y: ArrayLike, owner: str) -> Array:
    """Return numeric labels as a new or unchanged contiguous float64 vector."""
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)  # which also refuses complex numbers
    try:
        if labels.dtype.kind not in "fiubO":
            raise TypeError(f"it holds {labels.dtype}")
        numbers = np.require(labels, np.float64, ["C", "W"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{owner} needs numeric labels y ({error}); for classes, use a classifier") from None
    if not (is_valid := abs(numbers) <= MAX_VALUE).all():
        index = int(is_valid.argmin())
        raise ValueError(f"Input y contains NaN or too large a value: y[{index}] = {numbers[index]:g} {OUT_OF_RANGE}")
    return numbers


def encode_labels(y: Array, classes: Array) -> Array:
    """Return each label's index in the sorted `classes`."""
    if len(classes) == 2 and len(y) > 1:
        is_positive = y == classes[1]
        if (is_positive | (y == classes[0])).all():
            return is_positive.astype(np.intp)
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([index_by_label[label] for label in y.tolist()], np.intp)
    except KeyError as error:
        raise ValueError(
            f"y holds the label {error.args[0]!r}, but the classes are {classes.tolist()}. "
            "They come from fit or from classes= in the first call, and are otherwise -1 and 1"
        ) from None


def convert_to_counts(rows: Rows, owner: str) -> Rows:
    """Replace negative values by 0 in columns that are declared as other than word counts. Refuse any others."""
    X = rows.matrix
    values = get_matrix_arrays(X)[-1]
    if values.min(initial=0) >= 0:
        return rows
    negative_columns = (X < 0).any(axis=0) if isinstance(X, np.ndarray) else X.indices[values < 0]
    if rows.feature_types is None or (rows.feature_types[negative_columns] == WORD).any():
        raise ValueError(f"Negative values in data passed to {owner}, which needs counts")
    clipped = np.maximum(X, 0) if isinstance(X, np.ndarray) else X.maximum(0)
    return Rows(clipped, rows.order, feature_types=rows.feature_types)
