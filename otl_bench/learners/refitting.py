"""A batch model as an expert: it is fitted again on all labelled rows as the stream grows."""

import math
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench.learners.label_scaling import measure_labels
from otl_bench.learners.sources import Sources
from otl_bench.schema.label_types import LabelType

FIRST_REFIT = 10


class BatchModel(Protocol):
    def score(self, X: Matrix) -> Array: ...


class _StandardizedModel:
    def __init__(
        self, fit_model: Callable[[Matrix | None, Array], BatchModel], X: Matrix | None, labels: Array
    ) -> None:
        self.mean, self.deviation = measure_labels(labels) if len(labels) else (math.nan, 0.0)
        self.model = fit_model(X, (labels - self.mean) / (self.deviation or 1))

    def score(self, X: Matrix) -> Array:
        return self.mean + (self.deviation or 1) * self.model.score(X)


class RefittingExpert:
    """Refits after FIRST_REFIT target labels, and then whenever their number has grown by the share `growth`.

    The intervals are kept within the given bounds. With `max_interval`, the total time is quadratic in the labels.
    `fit_model` gets the source rows and then the target's, or None for no rows, and their labels. Numeric ones
    are standardized, since LightGBM keeps them in single precision and scikit-learn sums their squares.
    """

    accepts_unlabeled = True

    def __init__(
        self,
        fit_model: Callable[[Matrix | None, Array], BatchModel],
        X: Matrix | None,
        labels: Array,
        growth: float,
        min_interval: int = 1,
        max_interval: int | None = None,
    ) -> None:
        self.fit_model = fit_model
        self.growth = growth
        self.min_interval, self.max_interval = min_interval, max_interval or sys.maxsize
        self.matrices = [] if X is None else [X]
        self.label_blocks = [labels]
        self.label_count = 0
        lacks_unit = X is None and labels.dtype.kind == "f"  # which the first numeric label shows
        self.next_refit = 1 if lacks_unit else min(FIRST_REFIT, self.max_interval)
        self.training_data = X, labels
        self.model = self._fit_latest_model()

    def _fit_latest_model(self) -> BatchModel:
        if self.training_data[1].dtype.kind == "f":
            return _StandardizedModel(self.fit_model, *self.training_data)
        return self.fit_model(*self.training_data)

    model = cached_property(_fit_latest_model)  # a snapshot omits a library's model, which is then fitted again

    def run(self, rows: Rows, labels: Array) -> Array:
        labeled_indices = np.flatnonzero(mark_labeled(labels))
        scores = []
        start = 0
        while start < len(rows):
            new_indices, labeled_indices = np.split(labeled_indices, [self.next_refit - self.label_count])
            self.label_count += len(new_indices)
            is_refit_due = self.label_count == self.next_refit
            stop = new_indices[-1] + 1 if is_refit_due else len(rows)
            scores.append(self.model.score(rows[start:stop].copy_matrix()))
            if len(new_indices):
                self.matrices.append(rows[new_indices].copy_matrix())
                self.label_blocks.append(labels[new_indices])
            if is_refit_due:
                self._refit()
            start = stop
        return np.concatenate(scores)

    def _refit(self) -> None:
        self.matrices = [stack_rows(self.matrices)]
        self.label_blocks = [np.concatenate(self.label_blocks)]
        self.training_data = self.matrices[0], self.label_blocks[0]
        self.model = self._fit_latest_model()
        self.next_refit += min(max(math.ceil(self.growth * self.label_count), self.min_interval), self.max_interval)


def sample_pooled_sources(
    sources: Sources | None, seed: int | None, label_type: LabelType
) -> tuple[Matrix | None, Array]:
    """Return the first rows and labels of a RefittingExpert, resampled by their weights."""
    if not sources:
        return None, np.empty(0, type(label_type.unlabeled))
    rows, labels = sources.pooled.resample_rows(False, seed)
    return rows.copy_matrix(), labels


def find_used_columns(X: Matrix) -> Array:
    """A tree library's set-up time grows with the columns, and most columns of hashed text are empty."""
    return np.flatnonzero(X.any(axis=0)) if isinstance(X, np.ndarray) else np.unique(X.indices[X.data != 0])
