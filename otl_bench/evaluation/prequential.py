"""Prequential (test-then-train) evaluation, under a label schedule."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, MatrixLike, Rows
from otl_bench._utils.parameters import Seed, get_constraint, validate_parameter
from otl_bench.evaluation.events import build_events
from otl_bench.evaluation.schedule import LabelSchedule
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.conformal import build_intervals, validate_coverage
from otl_bench.learners.costs import Costs, choose_cheapest_classes
from otl_bench.learners.experts import convert_classes_to_scores, convert_logits_to_probabilities
from otl_bench.learners.inputs import encode_labels, is_empty_batch
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.pipeline import TransferPipeline

_SEED_CONSTRAINT = get_constraint(Seed)


@dataclass(frozen=True, eq=False)
class PrequentialResult:
    """The predictions that a model made for each row of a stream, before it received that row's label.

    Attributes
    ----------
    y_pred : ndarray of shape (n_samples,)
        The predicted labels.
    scores : ndarray of shape (n_samples,) for two classes, otherwise (n_samples, n_classes)
        The scores, as in `decision_function`. None for a regressor, or if `compute_scores` was false.
    intervals : ndarray of shape (n_samples, 2)
        A regressor's lower and upper bounds, as in `predict_interval`. None for a classifier.
    is_labeled : boolean ndarray of shape (n_samples,)
        The rows that `label_fraction` selected, or None if it is 1.
    arrivals : ndarray of shape (n_samples,)
        The number of rows that are predicted before each label arrives, which is more than `n_samples` if it is due
        after the stream. None for immediate labels.
    probabilities : ndarray of shape (n_samples, n_classes)
        None if the model has no probabilities, or if `scores` is None.
    """

    y_pred: Array
    scores: Array | None
    is_labeled: Array | None = None
    scores_are_logits: bool = False
    arrivals: Array | None = None
    intervals: Array | None = None

    @cached_property
    def probabilities(self) -> Array | None:
        if self.scores is None or not self.scores_are_logits:
            return None
        return convert_logits_to_probabilities(self.scores.reshape(len(self.scores), -1))

    @property
    def outputs(self) -> tuple[Array | None, Array | None]:
        """The fields `scores` and `probabilities` of `Outcomes`."""
        return self.scores if self.intervals is None else self.intervals, self.probabilities


def evaluate_prequential(
    model: OnlineLearner | TransferPipeline,
    X: MatrixLike,
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    label_delay: int | str | timedelta = 0,
    label_batch: int | str | timedelta = 1,
    label_fraction: float = 1.0,
    time: ArrayLike | None = None,
    start: Any = None,
    costs: Costs | None = None,
    coverage: float = 0.9,
    random_state: int | None = 0,
    compute_scores: bool = True,
) -> PrequentialResult:
    """Predict each row of a stream, and update the model as the labels arrive.

    Every row is predicted. The model is updated in place, and never gets a label that is due after the last row.

    Parameters
    ----------
    model : OnlineClassifier, OnlineRegressor or TransferPipeline
        A learner, fitted on its sources if it uses any. Wrap a scikit-learn or river model in `Incremental` or
        `IncrementalRegressor`.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The target rows, in stream order.
    y : array-like of shape (n_samples,)
        Their labels.
    classes : array-like, optional
        All class labels, for a model that is not fitted. The default is -1 and 1.
    label_delay : int or duration, default=0
        The label of row t is due after row t + `label_delay` is predicted, or that long after the row's `time`.
        A duration is a timedelta, or a string such as "30s", "15min", "12h", "3d" or "2w".
    label_batch : int or duration, default=1
        The labels that became due arrive together, after every `label_batch` rows or at the end of each such period.
    label_fraction : float, default=1.0
        The probability that a row's label arrives at all.
    time : array-like of datetimes of shape (n_samples,), optional
        Each row's time, in ascending order. A duration needs it.
    start : datetime, optional
        The start of the first period of `label_batch`. The default is the midnight before the first row.
    costs : dict, optional
        The cost of a mistake on a row of each class, by label; the default is 1. A model with probabilities then
        predicts the class of least expected cost, as its `predict` does with the same argument.
    coverage : float, default=0.9
        The share of the labels that a regressor's intervals are to cover.
    random_state : int or None, default=0
        The seed that selects the labelled rows. The selection does not depend on the model or the data.
    compute_scores : bool, default=True
        False omits the scores, which saves a second call for each row of a third-party model.

    Returns
    -------
    PrequentialResult
        With the attributes `y_pred`, `scores`, `probabilities`, `intervals`, `is_labeled` and `arrivals`.

    Examples
    --------
    >>> from otl_bench import NoChange
    >>> evaluate_prequential(NoChange(), [[0]] * 5, [-1, 1, -1, -1, 1], label_delay=1).y_pred
    array([ 1,  1, -1,  1, -1])
    >>> evaluate_prequential(NoChange(), [[0]] * 5, [1, -1, -1, 1, 1], label_batch=2).y_pred
    array([ 1,  1, -1, -1,  1])

    References
    ----------
    river's `evaluate.progressive_val_score` has the same protocol with `delay=label_delay + 1`.
    """
    schedule = LabelSchedule.parse(label_delay, label_batch, label_fraction)
    validate_parameter("evaluate_prequential", "random_state", random_state, _SEED_CONSTRAINT)
    validate_coverage(coverage)
    if is_empty_batch(X, y):
        return PrequentialResult(np.asarray(y), np.empty(0) if compute_scores else None)
    n_samples = len(np.asarray(y))
    time, start = _convert_times(time, start, n_samples, schedule.duration_keys)
    arrivals = schedule.compute_arrivals(n_samples, time, start)
    is_labeled = schedule.select_labeled_rows(n_samples, random_state)
    if isinstance(model, OnlineLearner):
        learner: Any = model
    elif hasattr(model, "transform_rows"):
        X = model.transform_rows(X, y)
        learner = model.learner_
    else:
        raise TypeError(
            f"model must be a learner or a TransferPipeline, not {type(model).__name__}: "
            "wrap it in Incremental(estimator=model), or a regressor in IncrementalRegressor"
        )
    is_regressor = isinstance(learner, OnlineRegressor)
    check_class_arguments(learner, classes, costs)
    if overrides_prequential(learner):
        if arrivals is not None or is_labeled is not None:
            raise ValueError(
                f"{type(learner).__name__} overrides prequential, which cannot predict a row without learning it; "
                "for label_delay, label_batch and label_fraction, put its logic in the expert that `build` returns"
            )
        if is_regressor:
            return PrequentialResult(np.asarray(learner.prequential(X, y), float), None)
        y_pred = np.asarray(learner.prequential(X, y, classes))
        all_classes = np.unique(getattr(learner, "classes_", y) if classes is None else classes)
        votes = convert_classes_to_scores(encode_labels(y_pred, all_classes), len(all_classes))
        return PrequentialResult(y_pred, _squeeze_binary_scores(votes) if compute_scores else None)
    rows, labels = learner._prepare_stream(X, y, classes)
    if is_regressor:
        rows = rows.attach_keys(np.arange(len(rows)))
    is_prediction = None
    if is_labeled is not None:
        labels = np.where(is_labeled, labels, learner.label_type.unlabeled)
    if arrivals is not None:
        row_indices, labels = build_events(labels, arrivals, learner.label_type.unlabeled)
        rows, is_prediction = rows[row_indices], ~mark_labeled(labels)
    predictions, scores = run_events(learner, rows, labels, is_prediction, costs, compute_scores)
    if is_regressor and scores is not None:
        intervals = build_intervals(predictions, scores, coverage)
        return PrequentialResult(predictions, None, is_labeled, arrivals=arrivals, intervals=intervals)
    scores = _squeeze_binary_scores(scores) if compute_scores and scores is not None else None
    return PrequentialResult(
        learner.classes_.take(predictions), scores, is_labeled, learner.has_probabilities, arrivals
    )


def check_class_arguments(learner: OnlineLearner, classes: ArrayLike | None, costs: Costs | None) -> None:
    if isinstance(learner, OnlineRegressor) and not (classes is None and costs is None):
        raise ValueError(f"{learner._get_model_name()} is a regressor, so it takes neither classes nor costs")


def overrides_prequential(learner: Any) -> bool:
    return type(learner).prequential not in (OnlineClassifier.prequential, OnlineRegressor.prequential)


def run_events(
    learner: Any,
    rows: Rows,
    labels: Array,
    is_prediction: Array | None,
    costs: Costs | None,
    compute_scores: bool = True,
) -> tuple[Array, Array | None]:
    """Pass the events of a backtest or of a deployment to `learner`. Return the encoded predictions and the scores."""
    class_costs = None if costs is None else learner._encode_costs(costs)
    predictions, scores = learner._run_events(
        learner._scale_rows(rows, labels), labels, is_prediction, compute_scores or class_costs is not None
    )
    if class_costs is not None and scores is not None:
        predictions = choose_cheapest_classes(scores, class_costs)
    return predictions, scores


def _convert_times(time: Any, start: Any, n_samples: int, duration_keys: list[str]) -> tuple[Array, int]:
    """Return `time` and the start of the first batch in microseconds, if a duration needs them."""
    if not duration_keys:
        return np.empty(0), 0
    import pandas as pd

    if time is None or np.asarray(time[:1]).dtype.kind in "biuf":
        raise ValueError(f"{duration_keys[0]} is a duration, so it needs `time`, with a datetime for each row")
    times = pd.DatetimeIndex(time).as_unit("us")
    microseconds = times.asi8
    if len(times) != n_samples or times[0] is pd.NaT or (microseconds[1:] < microseconds[:-1]).any():
        raise ValueError(f"time must have a datetime for each of the {n_samples} rows, in ascending order")
    origin = times[0].normalize() if start is None else pd.Timestamp(start)
    return microseconds, (origin if origin.tz else origin.tz_localize(times.tz)).value // 1000


def _squeeze_binary_scores(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores
