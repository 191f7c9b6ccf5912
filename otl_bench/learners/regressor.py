"""The base class of the regressors: numeric labels, prediction intervals, and the scikit-learn interface."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from otl_bench._numeric.primitives import NO_LABELS
from otl_bench._numeric.rows import Array, MatrixLike, Rows
from otl_bench._utils.estimator import RegressorMixin
from otl_bench.learners.conformal import COVERAGE_LEVELS, AdaptiveConformal, build_intervals
from otl_bench.learners.experts import run_expert
from otl_bench.learners.inputs import convert_to_numbers
from otl_bench.learners.label_scaling import measure_labels
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.pending import compute_row_keys
from otl_bench.learners.sources import validate_sample_weight
from otl_bench.schema.label_types import NUMERIC, LabelType

_MIN_SCALE = 1e-100


class OnlineRegressor(RegressorMixin, OnlineLearner):
    """Base class of the regressors, each of which gets prediction intervals.

    A subclass is written as one of `OnlineClassifier` is. Its expert gets the labels as floats, and returns a column
    of predictions, with NaN where it has none yet. A second column, if any, is the relative size of each row's error.

    Attributes
    ----------
    initial_prediction_ : float
        What is predicted until the expert has a prediction: the mean of the sources' labels, or 0 without any.
    expert_ : Expert
        The state of the model.
    encoder_ : TabularEncoder
        Present only if the input is a table.

    Examples
    --------
    >>> class FirstColumn:
    ...     def run(self, rows, labels):
    ...         return rows.copy_matrix()[:, :1]
    >>> class CopyOfFirstColumn(OnlineRegressor):
    ...     def build(self, sources):
    ...         return FirstColumn()
    >>> model = CopyOfFirstColumn().partial_fit([[0]] * 100, [-2, 2] * 50)
    >>> model.predict_interval([[5]], coverage=0.9)
    array([[3., 7.]])
    """

    label_type: ClassVar[LabelType] = NUMERIC

    def fit(
        self, X: MatrixLike, y: ArrayLike, domain: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Discard any state, and fit on labelled source rows. `domain` has each row's source name."""
        return self._fit_sources(X, y, domain, sample_weight, None)

    def prequential(self, X: MatrixLike, y: ArrayLike) -> Array:
        """Learn the target rows in order, and return each row's label as predicted before learning it."""
        return self._run_stream(X, y, None)

    def partial_fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn more target rows, in order."""
        return self._learn_stream(X, y, None)

    def predict(self, X: MatrixLike) -> Array:
        """Return the predicted labels."""
        return self._run_events(self._prepare_query(X), NO_LABELS)[0]

    def predict_interval(self, X: MatrixLike, coverage: float = 0.9) -> Array:
        """Return a lower and an upper bound for each row. Along a stream, the share `coverage` of them hold."""
        return build_intervals(*self._run_events(self._prepare_query(X), NO_LABELS), coverage)

    def _convert_labels(self, y: ArrayLike | None) -> Array | None:
        return None if y is None else convert_to_numbers(y, self._get_model_name())

    def _encode_labels(self, y: Array) -> Array:
        return y

    def _describe_sources(self, y: Array, sample_weight: ArrayLike | None, classes: ArrayLike | None) -> None:
        self._describe_labels(y[validate_sample_weight(sample_weight, len(y)) > 0])

    def _describe_labels(self, labels: ArrayLike | None) -> None:
        numbers = self._convert_labels(labels)
        self.initial_prediction_, deviation = (0.0, math.inf) if numbers is None else measure_labels(numbers)
        self._conformal = AdaptiveConformal(deviation)

    def _scale_rows(self, rows: Rows, labels: Array) -> Rows:
        """A row is recognised by its raw values, since its scaled ones may change before its label arrives."""
        return super()._scale_rows(rows, labels).attach_keys(compute_row_keys(rows))

    def _update(self, rows: Rows, labels: Array) -> None:
        self._run_events(rows, labels, np.zeros(len(rows), bool))
        self._is_prediction_event = None

    def _run_expert(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        return run_expert(self.expert_, rows, labels)

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None = None, compute_scores: bool = False
    ) -> tuple[Array, Array]:
        """The scores are the radii of the intervals at COVERAGE_LEVELS."""
        if not len(rows):
            return np.empty(0), np.empty((0, len(COVERAGE_LEVELS)))
        is_immediate = is_prediction is None and len(labels) > 0
        labels = labels if len(labels) else np.full(len(rows), math.nan)
        outputs: Any = np.asarray(self._run_expert(rows, labels, is_immediate), float).reshape(len(rows), -1)
        predictions = np.where(np.isnan(outputs[:, 0]), self.initial_prediction_, outputs[:, 0])
        scales = np.fmax(outputs[:, 1], _MIN_SCALE) if outputs.shape[1] > 1 else np.ones(len(rows))
        radii = self._conformal.run(rows, labels, predictions, scales, is_immediate)
        self._is_prediction_event = is_prediction
        return self._select_prediction_events(predictions), self._select_prediction_events(radii)
