"""Prequential (test-then-train) evaluation, with delayed and partial labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array, MatrixLike
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import Seed, get_constraint, require_integer, require_real, validate_parameter
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import convert_classes_to_scores, convert_logits_to_probabilities
from otl_bench.learners.inputs import encode_labels, is_empty_batch
from otl_bench.pipeline import TransferPipeline

_DELAY_CONSTRAINT = require_integer(0)
_FRACTION_CONSTRAINT = require_real("a number from 0 to 1", lambda value: 0 <= value <= 1)
_SEED_CONSTRAINT = get_constraint(Seed)


@dataclass(frozen=True, eq=False)
class PrequentialResult:
    """The predictions that a model made for each row of a stream, before it received that row's label.

    Attributes
    ----------
    y_pred : ndarray of shape (n_samples,)
        The predicted labels.
    scores : ndarray of shape (n_samples,) for two classes, otherwise (n_samples, n_classes)
        The scores, as in `decision_function`. None if `compute_scores` was false.
    is_labeled : boolean ndarray of shape (n_samples,)
        The rows that `label_fraction` selected, or None if it is 1.
    probabilities : ndarray of shape (n_samples, n_classes)
        None if the model has no probabilities, or if `scores` is None.
    """

    y_pred: Array
    scores: Array | None
    is_labeled: Array | None = None
    scores_are_logits: bool = False

    @cached_property
    def probabilities(self) -> Array | None:
        if self.scores is None or not self.scores_are_logits:
            return None
        return convert_logits_to_probabilities(self.scores.reshape(len(self.scores), -1))


class _Events(NamedTuple):
    """The steps of a stream in time order. An event predicts a row, delivers its label, or does both."""

    row_indices: Array
    labels: Array  # UNLABELED for an event that only predicts
    is_prediction: Array | None  # None if every event predicts


def evaluate_prequential(
    model: OnlineClassifier | TransferPipeline,
    X: MatrixLike,
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    label_delay: int = 0,
    label_fraction: float = 1.0,
    random_state: int | None = 0,
    compute_scores: bool = True,
) -> PrequentialResult:
    """Predict each row of a stream, and update the model as the labels arrive.

    Every row is predicted. The model is updated in place, and the last `label_delay` labels never arrive.

    Parameters
    ----------
    model : OnlineClassifier or TransferPipeline
        A learner, fitted on its sources if it uses any. Wrap a scikit-learn or river model in `Incremental`.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The target rows, in stream order.
    y : array-like of shape (n_samples,)
        Their labels.
    classes : array-like, optional
        All class labels, for a model that is not fitted. The default is -1 and 1.
    label_delay : int, default=0
        The label of row t arrives after row t + `label_delay` is predicted.
    label_fraction : float, default=1.0
        The probability that a row's label arrives at all.
    random_state : int or None, default=0
        The seed that selects the labelled rows. The selection does not depend on the model or the data.
    compute_scores : bool, default=True
        False omits the scores, which saves a second call for each row of a third-party model.

    Returns
    -------
    PrequentialResult
        With the attributes `y_pred`, `scores`, `probabilities` and `is_labeled`.

    Examples
    --------
    >>> from otl_bench import NoChange
    >>> evaluate_prequential(NoChange(), [[0]] * 5, [-1, 1, -1, -1, 1], label_delay=1).y_pred
    array([ 1,  1, -1,  1, -1])

    References
    ----------
    river's `evaluate.progressive_val_score` has the same protocol with `delay=label_delay + 1`.
    """
    validate_parameter("evaluate_prequential", "label_delay", label_delay, _DELAY_CONSTRAINT)
    validate_parameter("evaluate_prequential", "label_fraction", label_fraction, _FRACTION_CONSTRAINT)
    validate_parameter("evaluate_prequential", "random_state", random_state, _SEED_CONSTRAINT)
    if is_empty_batch(X, y):
        return PrequentialResult(np.asarray(y), np.empty(0) if compute_scores else None)
    if isinstance(model, OnlineClassifier):
        learner = model
    elif hasattr(model, "transform_rows"):
        X = model.transform_rows(X, y)
        learner = model.learner_
    else:
        raise TypeError(
            f"model must be a learner or a TransferPipeline, not {type(model).__name__}: "
            "wrap it in Incremental(estimator=model)"
        )
    is_labeled = select_labeled_rows(len(np.asarray(y)), label_fraction, random_state)
    is_immediate = label_delay == 0 and is_labeled is None
    if type(learner).prequential is not OnlineClassifier.prequential:
        if not is_immediate:
            raise ValueError(
                f"{type(learner).__name__} overrides prequential, which cannot predict a row without learning it; "
                "for label_delay and label_fraction, put its logic in the expert that `build` returns"
            )
        y_pred = np.asarray(learner.prequential(X, y, classes))
        all_classes = np.unique(getattr(learner, "classes_", y) if classes is None else classes)
        votes = convert_classes_to_scores(encode_labels(y_pred, all_classes), len(all_classes))
        return PrequentialResult(y_pred, _squeeze_binary_scores(votes) if compute_scores else None)
    rows, labels = learner._prepare_stream(X, y, classes)
    is_prediction = None
    if not is_immediate:
        row_indices, labels, is_prediction = _schedule_events(labels, label_delay, is_labeled)
        rows = rows[row_indices]
    class_indices, scores = learner._run_events(
        learner._scale_rows(rows, labels), labels, is_prediction, compute_scores
    )
    scores = _squeeze_binary_scores(scores) if compute_scores and scores is not None else None
    return PrequentialResult(learner.classes_.take(class_indices), scores, is_labeled, learner.has_probabilities)


def select_labeled_rows(n_samples: int, label_fraction: float, random_state: int | None) -> Array | None:
    """Return the mask of the rows whose labels arrive, or None for all. A smaller fraction selects a subset."""
    if label_fraction == 1:
        return None
    return create_rng(random_state, "labels").uniform(size=n_samples) < label_fraction


def _schedule_events(labels: Array, label_delay: int, is_labeled: Array | None) -> _Events:
    n_samples = len(labels)
    all_indices = np.arange(n_samples)
    if is_labeled is not None:
        labels = np.where(is_labeled, labels, UNLABELED)
    if label_delay == 0:
        return _Events(all_indices, labels, None)
    delivered_indices = np.flatnonzero(labels[: max(n_samples - label_delay, 0)] != UNLABELED)
    # The k-th delivery follows k other deliveries and the predictions up to its row + label_delay.
    delivery_positions = delivered_indices + np.arange(label_delay + 1, label_delay + 1 + len(delivered_indices))
    is_prediction = np.ones(n_samples + len(delivered_indices), bool)
    is_prediction[delivery_positions] = False
    row_indices = np.empty(len(is_prediction), np.intp)
    row_indices[is_prediction] = all_indices
    row_indices[delivery_positions] = delivered_indices
    event_labels = np.full(len(is_prediction), UNLABELED, np.intp)
    event_labels[delivery_positions] = labels[delivered_indices]
    return _Events(row_indices, event_labels, is_prediction)


def _squeeze_binary_scores(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores
