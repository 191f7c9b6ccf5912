"""The base learners of ordered streams: recent labels, and changes in the features."""

import math
from typing import Annotated, ClassVar

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, require_integer
from otl_bench.learners.stack.base import TABLE_VIEW, BaseLearner, Batch, StackContext
from otl_bench.learners.stack.dense_view import DenseView, encode_label
from otl_bench.learners.stack.logistic import KalmanLogistic
from otl_bench.learners.stack.meta import MetaFeature


class LabelHistoryLearner(BaseLearner):
    """An intercept, and the most recent labels, from which the meta-learner fits persistence and seasonality.

    Parameters
    ----------
    n_lags : int
        The number of labels. Data without a table view gets the last label only.
    intercept_variance : float
        The prior variance of the intercept of two classes; without a table view, a thirtieth of it. More classes get a
        weight on their log frequencies instead.
    """

    name: ClassVar[str] = "label_history"
    n_lags: Annotated[int, require_integer(1, 1000)] = 50
    intercept_variance: PositiveFloat = 0.3

    def create_members(self, context: StackContext) -> list[_LabelHistoryMember]:
        if TABLE_VIEW in context.dense:
            return [_LabelHistoryMember(context.n_classes, self.n_lags, self.intercept_variance)]
        return [_LabelHistoryMember(context.n_classes, 1, self.intercept_variance / 30)]


class TrackingLearner(BaseLearner):
    """Two logistic regressions with high process noise, which follow concept drift in a table.

    One reads each measurement's deviation from its moving average. The other also reads the row, its difference from
    the last labelled row, and that row's label.

    Parameters
    ----------
    detrended_process_noise, transition_process_noise : float
        The share of its prior variance that a weight regains at each row.
    """

    name: ClassVar[str] = "tracking"
    detrended_process_noise: PositiveFloat = 0.02
    transition_process_noise: PositiveFloat = 0.003

    def create_members(self, context: StackContext) -> list[_TrackingMember]:
        dense = context.dense.get(TABLE_VIEW)
        return [_TrackingMember(self, dense.view, context.n_classes)] if dense and dense.view.n_temporal else []


class _LabelHistoryMember(WritableArraysMixin):
    def __init__(self, n_classes: int, n_lags: int, intercept_variance: float) -> None:
        self.view_name = ""
        self.recent_labels = np.full(n_lags, UNLABELED)  # the most recent first
        self.class_counts = np.ones(n_classes)
        intercept = MetaFeature(0.0, intercept_variance) if n_classes == 2 else MetaFeature(0.1, 0.003, warmup=5)
        self.features = [intercept, MetaFeature(1.0, 0.3, warmup=2, is_temporal=True)]
        self.features += [MetaFeature(0.0, 0.01, warmup=20, is_temporal=True) for _ in range(n_lags - 1)]

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        _write_label_history(batch.labels, self.recent_labels, self.class_counts, batch.scores, first_feature)


class _TrackingMember:
    def __init__(self, learner: TrackingLearner, view: DenseView, n_classes: int) -> None:
        self.view_name = ""
        self.features = [MetaFeature(0.2, 0.05, 2, is_temporal=True), MetaFeature(0.3, 0.05, 2, is_temporal=True)]
        variances = np.append(5.0, np.full(view.n_temporal, 0.5))
        self.detrended_model = KalmanLogistic(variances, n_classes, learner.detrended_process_noise, len(variances))
        variances = np.append(np.full(1 + 3 * view.n_temporal, 0.3), np.full(len(view.last_label), 2.0))
        self.transition_model = KalmanLogistic(variances, n_classes, learner.transition_process_noise, len(variances))

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        X = batch.dense[TABLE_VIEW].temporal
        self.detrended_model.predict_then_update(X, batch.labels, batch.scores, first_feature)
        self.transition_model.predict_then_update(X, batch.labels, batch.scores, first_feature + 1)


@compile_allocation_free
def _write_label_history(
    labels: Array, recent_labels: Array, class_counts: Array, scores: Array, first_feature: int
) -> None:
    n_outputs = scores.shape[1]
    for t in range(len(labels)):
        for k in range(n_outputs):
            features = scores[t, k, first_feature:]
            features[0] = math.log(class_counts[k]) if n_outputs > 1 else 1.0
            for lag in range(len(recent_labels)):
                features[1 + lag] = encode_label(recent_labels[lag], k, n_outputs)
        if labels[t] >= 0:
            class_counts[labels[t]] += 1
            for lag in range(len(recent_labels) - 1, 0, -1):
                recent_labels[lag] = recent_labels[lag - 1]
            recent_labels[0] = labels[t]
