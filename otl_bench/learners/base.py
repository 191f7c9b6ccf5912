"""The base class of the classifiers: classes, scores and costs, and the scikit-learn interface around one expert."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from otl_bench._numeric.primitives import NO_LABELS, get_predicted_classes
from otl_bench._numeric.rows import Array, MatrixLike, Rows
from otl_bench._utils.estimator import ClassifierMixin
from otl_bench.learners.costs import Costs, choose_cheapest_classes, encode_costs
from otl_bench.learners.experts import convert_logits_to_probabilities, run_expert
from otl_bench.learners.inputs import (
    convert_to_counts,
    encode_labels,
)
from otl_bench.learners.online import OnlineLearner
from otl_bench.limits import MAX_CLASSES
from otl_bench.schema.label_types import CATEGORICAL, LabelType


class OnlineClassifier(ClassifierMixin, OnlineLearner):
    """Base class of the classifiers.

    A subclass declares its parameters as annotated attributes, and implements `build`. A table (a pandas or polars
    DataFrame, or a list of dicts) is encoded by a `TabularEncoder`, which is fitted on the sources. A matrix stays raw.

    Attributes
    ----------
    classes_ : ndarray
        The sorted class labels.
    expert_ : Expert
        The state of the model.
    encoder_ : TabularEncoder
        Present only if the input is a table.

    Examples
    --------
    >>> class FirstColumn:
    ...     def run(self, rows, labels):
    ...         return rows.copy_matrix()[:, :1]
    >>> class SignOfFirstColumn(OnlineClassifier):
    ...     def build(self, sources):
    ...         return FirstColumn()
    >>> SignOfFirstColumn().prequential([[2, 0], [-1, 5]], [1, 1])
    array([ 1, -1])
    """

    label_type: ClassVar[LabelType] = CATEGORICAL
    two_classes_only: ClassVar[bool] = False
    counts_only: ClassVar[bool] = False  # see `convert_to_counts`
    scores_are_logits: ClassVar[bool] = False

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Discard any state, and fit on labelled source rows. `domain` has each row's source name."""
        return self._fit_sources(X, y, domain, sample_weight, classes)

    def prequential(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Array:
        """Learn the target rows in order, and return each row's label as predicted before learning it."""
        return self._run_stream(X, y, classes)

    def partial_fit(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more target rows, in order."""
        return self._learn_stream(X, y, classes)

    def predict(self, X: MatrixLike, costs: Costs | None = None) -> Array:
        """Return the predicted labels. Ties go to the last class.

        `costs` maps labels to the cost of a mistake on a row of that class, by default 1. A learner with probabilities
        then predicts the class of least expected cost.
        """
        rows = self._prepare_query(X)
        class_costs = self._encode_costs(costs)
        if class_costs is not None and len(rows):
            return self.classes_.take(choose_cheapest_classes(self.expert_.run(rows, NO_LABELS), class_costs))
        return self.classes_.take(self._run_events(rows, NO_LABELS)[0] if len(rows) else NO_LABELS)

    def decision_function(self, X: MatrixLike) -> Array:
        """Return one score for each row and class. Two classes share one score: 0 and above mean `classes_[1]`."""
        scores = self._compute_scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the probability of each class in `classes_`. Available only if `has_probabilities` is true."""
        return convert_logits_to_probabilities(self._compute_scores(X))

    if not TYPE_CHECKING:  # the decorator has no types
        predict_proba = available_if(lambda self: self.has_probabilities)(predict_proba)

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        if n_classes > 2 and not self._supports_multiclass():
            raise ValueError(
                f"Only binary classification is supported by {self._get_model_name()}; found {n_classes} classes"
            )
        if n_classes > MAX_CLASSES:
            raise ValueError(f"found {n_classes:,} classes; the limit is {MAX_CLASSES:,}")
        super().check_size(n_features, n_classes, n_sources)

    @property
    def has_probabilities(self) -> bool:
        return self.scores_are_logits

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.counts_only
        tags.classifier_tags.poor_score = self.counts_only
        tags.classifier_tags.multi_class = self._supports_multiclass()
        return tags

    def _supports_multiclass(self) -> bool:
        return not self.two_classes_only

    def _get_classes(self) -> Array:
        return self.classes_

    def _get_default_classes(self) -> ArrayLike:
        return -1, 1

    def _encode_costs(self, costs: Costs | None) -> Array | None:
        """Validate `costs`, and return each class's if they decide the predictions."""
        class_costs = None if costs is None else encode_costs(costs, self.classes_)
        return class_costs if self.has_probabilities else None

    def _update(self, rows: Rows, labels: Array) -> None:
        self.expert_.run(rows, labels)

    def _compute_scores(self, X: MatrixLike) -> Array:
        rows = self._prepare_query(X)
        return self.expert_.run(rows, NO_LABELS) if len(rows) else np.empty((0, self.n_outputs_))

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None = None, compute_scores: bool = False
    ) -> tuple[Array, Array | None]:
        scores = run_expert(self.expert_, rows, labels)
        if is_prediction is not None:
            self._is_prediction_event = is_prediction
            scores = scores[is_prediction]
        return get_predicted_classes(scores), scores

    def _scale_rows(self, rows: Rows, labels: Array) -> Rows:
        rows = super()._scale_rows(rows, labels)
        return convert_to_counts(rows, type(self).__name__) if self.counts_only else rows

    def _describe_sources(self, y: Array, sample_weight: ArrayLike | None, classes: ArrayLike | None) -> None:
        check_classification_targets(y)
        self._describe_labels(y if classes is None else classes)

    def _describe_labels(self, labels: Any) -> None:
        self.classes_: Array = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"found one class, {self.classes_.tolist()}; give all of them as classes=")

    def _encode_labels(self, y: Array) -> Array:
        return encode_labels(y, self.classes_)
