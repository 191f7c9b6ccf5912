"""Learners that wrap a third-party model."""

import copy
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.parameters import Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.row_by_row import RowByRowExpert, accepts_parameter, check_estimator_type, get_expert_class
from otl_bench.learners.sources import SourceColumns, Sources


class ExternalLearner(OnlineLearner):
    """Base class of the learners whose expert is a RowByRowExpert."""

    shuffle: bool = True
    random_state: Seed = 0

    def _pretrain(self, expert: RowByRowExpert, sources: Sources | None) -> RowByRowExpert:
        if sources:
            expert.update(*sources.pooled.resample_rows(self.shuffle, self.random_state))
        return expert


class ExternalClassifier(ExternalLearner, OnlineClassifier):
    """It calls the model only for what is needed."""

    def _update(self, rows: Rows, labels: Array) -> None:
        cast(RowByRowExpert, self.expert_).update(rows, labels)

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None = None, compute_scores: bool = False
    ) -> tuple[Array, Array | None]:
        return cast(RowByRowExpert, self.expert_).run_events(rows, labels, is_prediction, compute_scores)


class _Incremental(ExternalLearner):
    estimator: Any = None
    columns: SourceColumns = None

    @property
    def uses_sources(self) -> bool:
        return accepts_parameter(self.estimator, "fit", "domain")

    @property
    def source_weights_(self) -> Array:
        history = cast(RowByRowExpert, self.expert_).weight_history
        if not history:
            raise AttributeError(f"{self._get_model_name()} has reported no source_weights_")
        if isinstance(history[0], Mapping):
            history = [[weights.get(name, 0) for name in self.sources_] for weights in history]
        return np.array(history, float)

    def _get_model_name(self) -> str:
        return type(self.estimator).__name__

    def build(self, sources: Sources | None) -> Expert:
        check_estimator_type(self.estimator, self.label_type)
        classes = self._get_classes()
        expert = get_expert_class(self.estimator)(copy.deepcopy(self.estimator), classes)
        self.sources_ = np.unique(sources.domain).tolist() if sources else []
        if not (sources and self.uses_sources):
            return self._pretrain(expert, sources)
        samples = [source.resample_rows(self.shuffle, self.random_state) for source in sources.each]
        rows = Rows(sources.pooled.rows.matrix, np.concatenate([sample.order for sample, _ in samples]))
        labels = np.concatenate([sample_labels for _, sample_labels in samples])
        source_names: list[Any] = [source.name for source in sources.each]
        domain = np.repeat(source_names, [len(sample) for sample, _ in samples])
        expert.fit_sources(rows.copy_matrix(), self.label_type.decode_labels(labels, classes), domain)
        expert.has_source_weights = _has_source_weights(expert.model, self.sources_)
        return expert


class Incremental(_Incremental, ExternalClassifier):
    """Wraps a scikit-learn or river classifier, which gets one row at a time.

    `fit` trains it on the source rows one at a time, unless its own `fit` takes `domain`. The scores are the logarithms
    of its probabilities if it has any, otherwise its `decision_function`, otherwise its predicted class.

    Parameters
    ----------
    estimator : object
        A classifier with `partial_fit` and `predict`, or with `learn_one` and `predict_one`. It is copied.
    columns, shuffle, random_state
        As in `PAIO`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_samples, n_sources)
        The estimator's own `source_weights_`, if it has any, at each prediction of the last stream. The columns are
        those of `sources_`, the sorted names.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> Incremental(estimator=MultinomialNB()).prequential([[0, 3], [1, 0], [0, 1]], [-1, 1, -1])
    array([ 1, -1, -1])
    """

    @property
    def has_probabilities(self) -> bool:
        return self.estimator is not None and get_expert_class(self.estimator).has_probabilities(self.estimator)

    def _supports_multiclass(self) -> bool:
        return self.estimator is None or get_expert_class(self.estimator).supports_multiclass(self.estimator)


class IncrementalRegressor(_Incremental, OnlineRegressor):
    """Wraps a scikit-learn or river regressor, which gets one row at a time.

    It is driven as a classifier is by `Incremental`, and gets the labels as they are.

    Parameters
    ----------
    estimator : object
        A regressor with `partial_fit` and `predict`, or with `learn_one` and `predict_one`. It is copied.
    columns, shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> from sklearn.linear_model import SGDRegressor
    >>> model = IncrementalRegressor(estimator=SGDRegressor(learning_rate="constant", eta0=0.5))
    >>> model.prequential([[1], [1]], [4, 4])
    array([0., 4.])
    """


def _has_source_weights(model: object, source_names: list[Any]) -> bool:
    """A class may use the name `source_weights_` for something else, which is ignored."""
    weights = getattr(model, "source_weights_", None)
    if isinstance(weights, Mapping):
        return bool(weights) and weights.keys() <= set(source_names)
    return np.asarray(weights, object).shape == (len(source_names),)
