"""Fit a sequence of preprocessing steps on the sources, tracking each source's feature mask and the feature types."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

from otl_bench._numeric.rows import Array, Matrix, MatrixLike, Rows, convert_to_matrix, mask_source_columns, stack_masks
from otl_bench.datasets.domain import is_table

if TYPE_CHECKING:
    import pandas as pd

type Transformer = Any  # a step of this package, or any scikit-learn transformer
type FeatureMasks = dict[Hashable, Array | None]  # by source name; None for a source that has every column


@dataclass(frozen=True)
class SourceData:
    """The stacked rows of all sources, before preprocessing."""

    X: Matrix | pd.DataFrame
    y: Array | None
    source_indices: Array  # of each row, into `masks`
    masks: FeatureMasks
    sample_weight: Array
    feature_types: Array | None = None
    pairs: tuple[MatrixLike, MatrixLike] | None = None

    def select_rows(self, indices: Array) -> Self:
        return replace(
            self,
            X=select_rows(self.X, indices),
            y=None if self.y is None else self.y[indices],
            source_indices=self.source_indices[indices],
            sample_weight=self.sample_weight[indices],
        )

    def mask_features(self) -> Matrix | pd.DataFrame:
        """Return `X` without the values outside each source's columns."""
        return _mask_sources(self.X, self.source_indices, self.masks)

    def get_domain(self) -> Array:
        """Return the name of each row's source."""
        return np.array(list(self.masks))[self.source_indices]


class FittedSteps(NamedTuple):
    """Immutable once fitted, so pipelines share one instance. `masks` and `feature_types` describe the output."""

    steps: list[Transformer]
    masks: FeatureMasks
    feature_types: Array | None

    def __deepcopy__(self, _: object) -> Self:
        return self

    def transform_rows(self, X: MatrixLike, *, is_source: bool = False) -> Rows:
        """`is_source` selects the side of a paired step."""
        if isinstance(X, Rows):
            if not self.steps:
                return X
            X = X.copy_matrix()
        for step in self.steps:
            is_target_side = _has_flag(step, "requires_pairs") and not is_source
            X = step.transform_target(X) if is_target_side else step.transform(X)
        return Rows(convert_to_matrix(X), feature_types=self.feature_types)


class TransformedSources(NamedTuple):
    steps: FittedSteps
    rows: Rows  # in the order of the SourceData; empty if that is


def select_rows(X: Matrix | pd.DataFrame, indices: Array | slice) -> Matrix | pd.DataFrame:
    return X.iloc[indices] if is_table(X) else X[indices]


def complete_steps(steps: Sequence[Transformer], X: MatrixLike) -> list[Transformer]:
    """Prepend a TabularEncoder if `X` is a table and the first step takes only matrices."""
    if not is_table(X) or (steps and _has_flag(steps[0], "accepts_tables")):
        return list(steps)
    from otl_bench.preprocessing.tabular import TabularEncoder

    return [TabularEncoder(), *steps]


def fit_steps(steps: Sequence[Transformer], sources: SourceData) -> TransformedSources:
    """Fit a clone of each step on the rows of positive weight. No step sees a column that a row's source lacks."""
    X = sources.mask_features()
    masks = sources.masks
    feature_types = sources.feature_types
    used_indices = np.flatnonzero(sources.sample_weight)
    used_labels = None if sources.y is None else sources.y[used_indices]
    rows_per_source = np.bincount(sources.source_indices[used_indices], minlength=len(masks))
    fitted_steps = [clone(step) for step in steps]
    for step in fitted_steps:
        if _has_flag(step, "requires_pairs"):
            if sources.pairs is None:
                raise ValueError(f"{type(step).__name__} needs pairs=(source_side, target_side) in fit")
            step.fit(*sources.pairs)
            masks = dict.fromkeys(masks)
        elif len(used_indices):
            options = {}
            if has_fit_parameter(step, "coverage"):
                options["coverage"] = _count_coverage(masks, rows_per_source, X.shape[1])
            step.fit(X if len(used_indices) == X.shape[0] else select_rows(X, used_indices), used_labels, **options)
        else:
            X = _fit_without_rows(step, X)
        X = step.transform(X) if X.shape[0] else np.zeros((0, len(step.get_feature_names_out())))
        masks = {name: _transform_mask(step, mask) for name, mask in masks.items()}
        has_types = hasattr(step, "transform_feature_types")
        feature_types = step.transform_feature_types(feature_types) if has_types else None
        if _has_flag(step, "accepts_tables"):  # an encoder turns a missing value into a nonzero indicator
            X = _mask_sources(X, sources.source_indices, masks)
    matrix = convert_to_matrix(X) if len(used_indices) else np.zeros((0, X.shape[1]))
    return TransformedSources(FittedSteps(fitted_steps, masks, feature_types), Rows(matrix, None, None, feature_types))


def _has_flag(step: Transformer, name: str) -> bool:
    return getattr(step, name, False)


def _fit_without_rows(step: Transformer, X: Matrix | pd.DataFrame) -> Matrix | pd.DataFrame:
    """Fit a step that needs no sources, and return its input. An encoder sees the rows of weight 0."""
    if not is_table(X):
        X = np.zeros((1, X.shape[1]))
    if getattr(step, "requires_fit", True) and not _has_flag(step, "accepts_tables"):
        raise NotFittedError(f"{type(step).__name__} needs sources: call fit on them first")
    step.fit(X)
    return X


def _mask_sources(X: Matrix | pd.DataFrame, source_indices: Array, masks: FeatureMasks) -> Matrix | pd.DataFrame:
    """Replace the values outside each source's columns: with 0 in a matrix, and with missing values in a table."""
    if all(mask is None for mask in masks.values()):
        return X
    if not is_table(X):
        return mask_source_columns(Rows(convert_to_matrix(X)), source_indices, list(masks.values())).matrix
    return X.where(stack_masks(list(masks.values()), X.shape[1])[source_indices])


def _count_coverage(masks: FeatureMasks, rows_per_source: Array, n_features: int) -> Array:
    """Count, for each feature, the rows whose source has it."""
    is_complete = np.array([mask is None for mask in masks.values()])
    coverage = np.full(n_features, rows_per_source[is_complete].sum(), np.intp)
    for mask, row_count in zip(masks.values(), rows_per_source, strict=True):
        if mask is not None:
            coverage[mask] += row_count
    return coverage


def _transform_mask(step: Transformer, mask: Array | None) -> Array | None:
    if mask is None:
        return None
    if not hasattr(step, "transform_feature_mask"):
        raise TypeError(f"{type(step).__name__} needs a method transform_feature_mask, because a source lacks columns")
    return step.transform_feature_mask(mask)
