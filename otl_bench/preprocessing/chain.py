"""Fit a sequence of preprocessing steps on the sources, tracking each source's feature mask and the feature types."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from otl_bench._numeric.rows import (
    Array,
    Features,
    MatrixLike,
    Rows,
    convert_to_matrix,
    is_table,
    mask_source_columns,
    select_rows,
    stack_masks,
)
from otl_bench.preprocessing.base import Step
from otl_bench.registry import load_export

type Transformer = Any  # a step of this package, or any scikit-learn transformer
type FeatureMasks = dict[Hashable, Array | None]  # by source name; None for a source that has every column


class FittedSteps(NamedTuple):
    """Immutable once fitted, so pipelines share one instance. The other fields describe the output."""

    steps: list[Transformer]
    masks: FeatureMasks
    feature_types: Array | None
    n_features: int

    def __deepcopy__(self, _: object) -> Self:
        return self

    def transform_rows(self, X: MatrixLike, *, is_source: bool = False) -> Rows:
        """`is_source` selects the side of a paired step."""
        for step in self.steps:
            if getattr(X, "shape", [1])[0] == 0 and not accepts_tables(step):  # scikit-learn refuses an empty batch
                return Rows(np.zeros((0, self.n_features)), feature_types=self.feature_types)
            is_target_side = getattr(step, "requires_pairs", False) and not is_source
            X = step.transform_target(X) if is_target_side else step.transform(X)
        return Rows(convert_to_matrix(X, min_rows=0), feature_types=self.feature_types)


class TransformedSources(NamedTuple):
    steps: FittedSteps
    rows: Rows  # empty if no row has a weight


def accepts_tables(step: Transformer) -> bool:
    return getattr(step, "accepts_tables", False)


def complete_steps(steps: Sequence[Transformer], table: Any) -> list[Transformer]:
    """Return the steps for a table, with an encoder first unless the first step takes the columns as they are.

    A step from another library may select columns by name. A step that needs counts gets raw numbers.
    """
    from otl_bench.preprocessing.tabular import TabularEncoder

    if not steps or (isinstance(steps[0], Step) and not (steps[0].accepts_tables or steps[0].requires_pairs)):
        steps = [TabularEncoder(scale=not (steps and get_tags(steps[0]).input_tags.positive_only)), *steps]
    if isinstance(steps[0], TabularEncoder) and steps[0].has_images(table):
        return [load_export("TextEmbedder")(tabular=steps[0]), *steps[1:]]
    return list(steps)


def fit_steps(
    steps: Sequence[Transformer],
    X: Features,
    y: Array | None,
    source_indices: Array,
    masks: FeatureMasks,
    is_used: Array,
    feature_types: Array | None = None,
    pairs: tuple[MatrixLike, MatrixLike] | None = None,
) -> TransformedSources:
    """Fit a clone of each step on the rows `is_used`. No step sees a column that a row's source lacks.

    `source_indices` gives each row's position in `masks`. If no row is used, an encoder takes only types from `X`.
    """
    X = mask_sources(X, source_indices, masks)
    rows = slice(None) if is_used.all() or not is_used.any() else np.flatnonzero(is_used)
    rows_per_source = np.bincount(source_indices[is_used], minlength=len(masks))
    fitted_steps = [clone(step) for step in steps]
    for step in fitted_steps:
        if getattr(step, "requires_pairs", False):
            if pairs is None:
                raise ValueError(f"{type(step).__name__} needs pairs=(source_side, target_side) in fit")
            step.fit(*pairs)
            masks = dict.fromkeys(masks)
        elif is_used.any() or accepts_tables(step):
            options = {}
            if has_fit_parameter(step, "coverage"):
                options["coverage"] = _count_coverage(masks, rows_per_source, X.shape[1] if X.ndim == 2 else 1)
            if has_fit_parameter(step, "domain"):
                options["domain"] = source_indices[rows]
            step.fit(X if isinstance(rows, slice) else select_rows(X, rows), None if y is None else y[rows], **options)
        elif getattr(step, "requires_fit", True):
            raise NotFittedError(f"{type(step).__name__} needs sources: call fit on them first")
        else:
            step.fit(np.zeros((1, X.shape[1])))
        X = step.transform(X) if is_used.any() else np.zeros((0, len(step.get_feature_names_out())))
        masks = {name: _transform_mask(step, mask) for name, mask in masks.items()}
        has_types = hasattr(step, "transform_feature_types")
        feature_types = step.transform_feature_types(feature_types) if has_types else None
        if accepts_tables(step):  # an encoder turns a missing value into a nonzero indicator
            X = mask_sources(X, source_indices, masks)
    matrix = convert_to_matrix(X) if is_used.any() else np.zeros((0, X.shape[1]))
    fitted = FittedSteps(fitted_steps, masks, feature_types, matrix.shape[1])
    return TransformedSources(fitted, Rows(matrix, feature_types=feature_types))


def mask_sources(X: Features, source_indices: Array, masks: FeatureMasks) -> Features:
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
