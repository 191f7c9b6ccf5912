"""Baselines that ignore the features. A learner that does not beat them has learned nothing useful."""

import math
from typing import Any, ClassVar

import numpy as np

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, convert_classes_to_scores, convert_weights_to_logits
from otl_bench.learners.label_scaling import RunningMoments
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode


class _ClassCountExpert:
    accepts_unlabeled = True

    def __init__(self, class_counts: Array) -> None:
        self.class_counts = class_counts

    def run(self, rows: Rows, labels: Array) -> Array:
        counts = np.zeros((len(rows) + 1, len(self.class_counts)))
        counts[0] = self.class_counts
        labeled_indices = np.flatnonzero(mark_labeled(labels))
        counts[labeled_indices + 1, labels[labeled_indices]] = 1
        np.cumsum(counts, axis=0, out=counts)
        self.class_counts = counts[-1].copy()
        return convert_weights_to_logits(counts[:-1])


class _LastLabelExpert:
    accepts_unlabeled = True

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.last_label = n_classes - 1 if n_classes else math.nan

    def run(self, rows: Rows, labels: Array) -> Array:
        labeled_indices = np.flatnonzero(mark_labeled(labels))
        label_history = np.append(self.last_label, labels[labeled_indices])
        self.last_label = label_history[-1].item()
        predictions = label_history[np.searchsorted(labeled_indices, np.arange(len(rows)))]
        return convert_classes_to_scores(predictions, self.n_classes) if self.n_classes else predictions[:, None]


class _MeanExpert:
    accepts_unlabeled = True

    def __init__(self) -> None:
        self.moments = RunningMoments(replaces_outliers=False)

    def run(self, rows: Rows, labels: Array) -> Array:
        return self.moments.run(labels).means[:-1, None]


class _TrivialLearner(OnlineLearner):
    source_mode: ClassVar[SourceMode] = "pretrain"
    parameters_per_feature: ClassVar[int] = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        (tags.classifier_tags or tags.regressor_tags).poor_score = True
        return tags


class Majority(_TrivialLearner, OnlineClassifier):
    """Predicts the most frequent label received so far.

    Ties go to the last class. The probabilities are the class frequencies, with 1 added to each count.
    The rows given to `fit` count as target rows do. It has no parameters.

    Examples
    --------
    >>> Majority().prequential([[0]] * 4, [-1, -1, 1, 1])
    array([ 1, -1, -1, -1])

    References
    ----------
    river's `dummy.PriorClassifier` is the same baseline, without the smoothing.
    """

    config_name: ClassVar[str] = "Majority"
    scores_are_logits: ClassVar[bool] = True

    def build(self, sources: Sources | None) -> Expert:
        class_counts = np.ones(len(self.classes_))
        if sources:
            class_counts += np.bincount(sources.pooled.resample_rows(False, 0)[1], minlength=len(self.classes_))
        return _ClassCountExpert(class_counts)


class NoChange(_TrivialLearner, OnlineClassifier):
    """Predicts the last label received: a strong baseline on autocorrelated streams.

    Before the first label it predicts the last class. `fit` sets only the classes. It has no parameters.

    Examples
    --------
    >>> NoChange().prequential([[0]] * 4, [-1, -1, 1, 1])
    array([ 1, -1, -1,  1])

    References
    ----------
    river's `dummy.NoChangeClassifier` is the same baseline.
    """

    config_name: ClassVar[str] = "NoChange"

    def build(self, sources: Sources | None) -> Expert:
        return _LastLabelExpert(len(self.classes_))


class MeanRegressor(_TrivialLearner, OnlineRegressor):
    """Predicts the mean of the labels received so far.

    The rows given to `fit` count as target rows do. It has no parameters.

    Examples
    --------
    >>> MeanRegressor().prequential([[0]] * 4, [2, 4, 9, 1])
    array([0., 2., 3., 5.])

    References
    ----------
    river's `dummy.StatisticRegressor` with `stats.Mean` is the same baseline.
    """

    config_name: ClassVar[str] = "Mean"

    def build(self, sources: Sources | None) -> Expert:
        expert = _MeanExpert()
        if sources:
            expert.run(*sources.pooled.resample_rows(False, 0))
        return expert


class NoChangeRegressor(_TrivialLearner, OnlineRegressor):
    """Predicts the last label received: a strong baseline on autocorrelated streams.

    `fit` sets only the prediction before the first label. It has no parameters.

    Examples
    --------
    >>> NoChangeRegressor().prequential([[0]] * 4, [2, 4, 9, 1])
    array([0., 2., 4., 9.])

    References
    ----------
    Hyndman and Athanasopoulos. Forecasting: Principles and Practice. 2021. Section 5.2, the naïve method.
    """

    config_name: ClassVar[str] = "NoChange"

    def build(self, sources: Sources | None) -> Expert:
        return _LastLabelExpert(0)
