"""Experts that drive a third-party model one row at a time, so that it cannot see a label early."""

import copy
import inspect
import logging
import math
from collections.abc import Iterator
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin
from sklearn.utils import get_tags

from otl_bench._numeric.primitives import get_predicted_classes, mark_labeled
from otl_bench._numeric.rows import Array, Matrix, Rows, convert_to_dense_within_limit
from otl_bench.learners import river_traits
from otl_bench.learners.experts import convert_classes_to_scores, convert_weights_to_logits, count_outputs
from otl_bench.learners.prefit import requires_dense_input
from otl_bench.limits import MAX_VALUE, OUT_OF_RANGE
from otl_bench.schema.label_types import LabelType

_SLOW_DICT_SIZE = 10_000


def accepts_parameter(model: object, method: str, parameter: str) -> bool:
    return hasattr(model, method) and parameter in inspect.signature(getattr(model, method)).parameters


class RowByRowExpert:
    """A subclass defines how its model takes a row. Until the model has learned one, the last class is predicted.

    `classes` is None for a regressor.
    """

    accepts_unlabeled = True

    def __init__(self, model: Any, classes: Array | None) -> None:
        self.model = model
        self.classes = [] if classes is None else classes.tolist()  # the labels that the model gets
        self.has_learned = False
        self.returns_probabilities = bool(self.classes) and self.has_probabilities(model)
        self.has_source_weights = False
        self.weight_history: list[Any] = []  # the model's `source_weights_` at each prediction of the last stream

    @staticmethod
    def has_probabilities(model: Any) -> bool:
        raise NotImplementedError

    @staticmethod
    def supports_multiclass(model: Any) -> bool:
        raise NotImplementedError

    def iterate_rows(self, X: Matrix) -> Iterator[Any]:
        raise NotImplementedError

    def predict_row(self, row: Any) -> Any:
        """Return a label, or None if the model has no prediction."""
        raise NotImplementedError

    def score_row(self, row: Any) -> Array | None:
        """Return the scores, of shape (1, n_outputs), or None if the model has only labels."""
        raise NotImplementedError

    def learn_row(self, row: Any, label: Any) -> None:
        raise NotImplementedError

    def fit_sources(self, X: Matrix, y: Array, domain: Array) -> None:
        self.model.fit(X, y, domain=domain)
        self.has_learned = True

    def update(self, rows: Rows, labels: Array) -> None:
        self.run_events(rows, labels, np.zeros(len(rows), bool), compute_scores=False)

    def run(self, rows: Rows, labels: Array) -> Array:
        """Return scores whose argmax is the model's prediction, although the model may break ties differently."""
        if not self.classes:
            return self.run_events(rows, labels, None, compute_scores=False)[0][:, None]
        class_indices, scores = self.run_events(rows, labels, None, compute_scores=True)
        assert scores is not None
        scores = np.nan_to_num(scores)
        mismatches = np.flatnonzero(get_predicted_classes(scores) != class_indices)
        if scores.shape[1] == 1:
            scores[mismatches, 0] = np.where(class_indices[mismatches], 0.0, -np.finfo(np.float64).tiny)
        else:
            scores[mismatches, class_indices[mismatches]] = np.nextafter(scores[mismatches].max(axis=1), np.inf)
        return scores

    def run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None, compute_scores: bool
    ) -> tuple[Array, Array | None]:
        """Return the predictions and, with `compute_scores`, the scores of the events that `is_prediction` marks."""
        n_classes = len(self.classes)
        predictions = np.full(len(rows), n_classes - 1 if n_classes else math.nan)
        predict = self._predict_class_index if n_classes else self._predict_number
        scores = np.zeros((len(rows) if compute_scores else 0, count_outputs(n_classes)))
        event_labels, is_labeled = labels.tolist(), mark_labeled(labels).tolist() or [False] * len(rows)
        records_weights = len(labels) > 0 and self.has_source_weights
        if records_weights:
            self.weight_history = []
        for t, row in enumerate(self.iterate_rows(rows.copy_matrix())):
            if self.has_learned and (is_prediction is None or is_prediction[t]):
                if records_weights:
                    self.weight_history.append(copy.copy(self.model.source_weights_))
                predictions[t] = predict(row)
                if compute_scores:
                    scores[t] = self._compute_row_scores(row, predictions[t : t + 1])
            if is_labeled[t]:
                self.learn_row(row, self.classes[event_labels[t]] if n_classes else event_labels[t])
                self.has_learned = True
        selection = slice(None) if is_prediction is None else is_prediction
        return predictions[selection], _replace_missing_scores(scores[selection]) if compute_scores else None

    def _predict_number(self, row: Any) -> float:
        prediction = self.predict_row(row)
        if prediction is not None and not (isinstance(prediction, Real) and abs(float(prediction)) <= MAX_VALUE):
            raise ValueError(f"the regressor's prediction {prediction!r} {OUT_OF_RANGE}")
        return math.nan if prediction is None else float(prediction)

    def _predict_class_index(self, row: Any) -> int:
        label = self.predict_row(row)
        if label is None:
            return len(self.classes) - 1
        if label not in self.classes:
            raise ValueError(f"the classifier predicted {label!r}, but the classes are {self.classes}")
        return self.classes.index(label)

    def _compute_row_scores(self, row: Any, class_index: Array) -> Array:
        scores = self.score_row(row)
        if scores is None:
            return convert_classes_to_scores(class_index, len(self.classes))[0]
        if scores.shape != (1, count_outputs(len(self.classes))):
            raise ValueError(f"the classifier gave {scores.size} scores for one row of {len(self.classes)} classes")
        return scores[0]


def _replace_missing_scores(scores: Array) -> Array:
    """A model that has seen few rows may divide by 0, which is no evidence for any class.

    If it does so on most rows, the scores stay NaN, so that its metrics are undefined and not those of a uniform guess.
    """
    is_mostly_missing = 2 * np.isnan(scores).any(axis=1).sum() > len(scores)
    return np.nan_to_num(scores, nan=np.nan if is_mostly_missing else 0.0)


class ScikitLearnExpert(RowByRowExpert):
    """For a model with `partial_fit` and `predict`. A row is a matrix of shape (1, n_features)."""

    def __init__(self, model: Any, classes: Array | None) -> None:
        super().__init__(model, classes)
        self.requires_dense = requires_dense_input(model)
        self.fit_options = (
            {"classes": classes} if self.classes and accepts_parameter(model, "partial_fit", "classes") else {}
        )

    @staticmethod
    def has_probabilities(model: Any) -> bool:
        return hasattr(model, "predict_proba")

    @staticmethod
    def supports_multiclass(model: Any) -> bool:
        tags = get_tags(model).classifier_tags if isinstance(model, BaseEstimator) else None
        return tags is None or tags.multi_class

    def fit_sources(self, X: Matrix, y: Array, domain: Array) -> None:
        super().fit_sources(self._convert_matrix(X), y, domain)

    def iterate_rows(self, X: Matrix) -> Iterator[Matrix]:
        return (self._convert_matrix(X[t : t + 1]) for t in range(X.shape[0]))

    def predict_row(self, row: Matrix) -> Any:
        return np.asarray(self.model.predict(row)).item()

    def score_row(self, row: Matrix) -> Array | None:
        if self.returns_probabilities:
            # The model's columns are those of its own classes, which may be fewer or in another order.
            columns = [self.classes.index(label) for label in getattr(self.model, "classes_", self.classes)]
            probabilities = np.zeros((1, len(self.classes)))
            probabilities[0, columns] = np.ravel(self.model.predict_proba(row))
            return convert_weights_to_logits(probabilities)
        if hasattr(self.model, "decision_function"):
            return np.asarray(self.model.decision_function(row), np.float64).reshape(1, -1)
        return None

    def learn_row(self, row: Matrix, label: Any) -> None:
        self.model.partial_fit(row, np.array([label]), **self.fit_options)

    def _convert_matrix(self, X: Matrix) -> Matrix:
        return convert_to_dense_within_limit(X, type(self.model).__name__) if self.requires_dense else X


class RiverExpert(RowByRowExpert):
    """For a model with `learn_one` and `predict_one`. A row is a dict by column index, and two labels are booleans.

    river reads an absent key as a missing value, so a sparse row gets its zeros unless they cannot change the result.
    """

    def __init__(self, model: Any, classes: Array | None) -> None:
        super().__init__(model, np.array([False, True]) if classes is not None and len(classes) == 2 else classes)
        self.omits_zeros = river_traits.treats_absent_as_zero(model)
        self.requires_vocabulary = river_traits.counts_keys_as_vocabulary(model)
        self.has_warned = False

    has_probabilities = staticmethod(river_traits.has_probabilities)
    supports_multiclass = staticmethod(river_traits.supports_multiclass)

    def iterate_rows(self, X: Matrix) -> Iterator[dict[int, float]]:
        if isinstance(X, np.ndarray) or (self.omits_zeros and not self.requires_vocabulary):
            return iterate_dict_rows(X)
        return self._iterate_filled_rows(X)

    def _iterate_filled_rows(self, X: Matrix) -> Iterator[dict[int, float]]:
        if not self.omits_zeros and X.shape[1] > _SLOW_DICT_SIZE and not self.has_warned:
            self.has_warned = True
            logging.getLogger("otl_bench").warning(
                "%s gets all %s columns of each sparse row, which is slow. If it reads an absent key as 0, "
                "set its attribute `accepts_sparse = True`",
                type(self.model).__name__,
                f"{X.shape[1]:,}",
            )
        zeros = {} if self.omits_zeros and self.has_learned else dict.fromkeys(range(X.shape[1]), 0.0)
        for row in iterate_dict_rows(X):
            yield row if self.omits_zeros and self.has_learned else zeros | row

    def predict_row(self, row: dict[int, float]) -> Any:
        return self.model.predict_one(row)

    def score_row(self, row: dict[int, float]) -> Array | None:
        if not self.returns_probabilities:
            return None
        probabilities = self.model.predict_proba_one(row)
        return convert_weights_to_logits(np.array([[probabilities.get(label, 0.0) for label in self.classes]]))

    def learn_row(self, row: dict[int, float], label: Any) -> None:
        self.model.learn_one(row, label)


def iterate_dict_rows(X: Matrix) -> Iterator[dict[int, float]]:
    """Yield each row's stored values by column index."""
    if isinstance(X, np.ndarray):
        return (dict(enumerate(row.tolist())) for row in X)
    return (
        dict(zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True))
        for start, stop in pairwise(X.indptr.tolist())
    )


def get_estimator_type(model: Any) -> str | None:
    """Return "classifier", "regressor" or "clusterer" for a model or a class that declares which it is."""
    model_class = model if isinstance(model, type) else type(model)
    mixins = {"classifier": ClassifierMixin, "regressor": RegressorMixin, "clusterer": ClusterMixin}
    if isinstance(model, BaseEstimator):
        return get_tags(model).estimator_type
    declared = (name for name, mixin in mixins.items() if issubclass(model_class, mixin))
    return next(declared, None) or river_traits.get_estimator_type(model)


def check_estimator_type(model: Any, label_type: LabelType) -> None:
    if (estimator_type := get_estimator_type(model)) not in (None, label_type.learner_noun):
        name = (model if isinstance(model, type) else type(model)).__name__
        raise TypeError(f"{name} is not a {label_type.learner_noun}, but a {estimator_type}")


def get_expert_class(model: object) -> type[RowByRowExpert]:
    if hasattr(model, "learn_one") and hasattr(model, "predict_one"):
        return RiverExpert
    if hasattr(model, "partial_fit") and hasattr(model, "predict"):
        return ScikitLearnExpert
    raise TypeError(f"{type(model).__name__} needs partial_fit and predict, or learn_one and predict_one")
