"""The base class of the learners: input validation, labels, and the scikit-learn interface around one expert."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from otl_bench._numeric.primitives import NO_LABELS, get_predicted_classes
from otl_bench._numeric.rows import Array, MatrixLike, Rows, is_plain_matrix, mask_columns, validate_matrix
from otl_bench._utils.estimator import ClassifierMixin, DataclassEstimator
from otl_bench._utils.parameters import validate_parameters
from otl_bench.learners.experts import Expert, convert_logits_to_probabilities, count_outputs, run_expert
from otl_bench.learners.inputs import (
    convert_to_counts,
    encode_labels,
    encode_table,
    find_feature_columns,
    fit_stream_encoder,
    fit_table_encoder,
    is_data_frame,
    requires_encoding,
    validate_labels,
)
from otl_bench.learners.sources import Sources, split_sources
from otl_bench.limits import MAX_CLASSES, MAX_WEIGHTS
from otl_bench.registry import SourceMode

if TYPE_CHECKING:
    import pandas as pd

_INPUT_STATE = ("expert_", "encoder_", "feature_names_in_", "_fill_values", "_feature_mask", "_is_prediction_event")


class OnlineClassifier(ClassifierMixin, DataclassEstimator):
    """Base class of the learners.

    A subclass declares its parameters as annotated attributes, and implements `build`. A DataFrame with a column that
    is not numeric is encoded by a `TabularEncoder`, which is fitted on the sources. Any DataFrame's identifier columns
    are ignored.

    Attributes
    ----------
    classes_ : ndarray
        The sorted class labels.
    expert_ : Expert
        The state of the model.
    encoder_ : TabularEncoder
        Present only if the input needed one.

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

    source_mode: ClassVar[SourceMode] = "required"
    two_classes_only: ClassVar[bool] = False
    counts_only: ClassVar[bool] = False  # see `convert_to_counts`
    accepts_tables: ClassVar[bool] = False  # whether a numeric DataFrame may have missing values
    scores_are_logits: ClassVar[bool] = False
    parameters_per_feature: ClassVar[int] = 1  # for each output, besides one for each source

    def build(self, sources: Sources | None) -> Expert:
        """Build the expert that gets the first target row. `sources` is None if `fit` was not called."""
        raise NotImplementedError

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Discard any state, and fit on labelled source rows. `domain` has each row's source name."""
        self._reset()
        columns = getattr(self, "columns", None)
        if is_data_frame(X):
            if requires_encoding(X, self.accepts_tables):
                self.encoder_, columns = fit_table_encoder(X, domain, sample_weight, columns)
            else:
                self._fit_numeric_frame(X)
        rows = self._convert_input(X, reset=True)
        y = validate_labels(y, len(rows), type(self).__name__)
        check_classification_targets(y)
        self._set_classes(y if classes is None else classes)
        labels = encode_labels(y, self.classes_)
        sources = split_sources(rows, labels, domain, sample_weight, columns, getattr(self, "feature_names_in_", None))
        self.check_size(rows.n_features, len(self.classes_), len(sources.each))
        self.expert_ = self.build(sources)
        return self

    def prequential(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Array:
        """Learn the target rows in order, and return each row's label as predicted before learning it."""
        rows, labels = self._prepare_stream(X, y, classes)
        return self.classes_.take(self._predict_then_update(rows, labels))

    def partial_fit(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more target rows, in order."""
        self._update(*self._prepare_stream(X, y, classes))
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Return the predicted labels. Ties go to the last class."""
        class_indices = self._predict_then_update(self._prepare_query(X), NO_LABELS)
        return self.classes_.take(class_indices)

    def decision_function(self, X: MatrixLike) -> Array:
        """Return one score for each row and class. Two classes share one score: 0 and above mean `classes_[1]`."""
        scores = self._compute_scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the probability of each class in `classes_`. Available only if `has_probabilities` is true."""
        return convert_logits_to_probabilities(self._compute_scores(X))

    if not TYPE_CHECKING:  # the decorator has no types
        predict_proba = available_if(lambda self: self.has_probabilities)(predict_proba)

    def start_without_sources(self, n_features: int, classes: ArrayLike) -> Self:
        """Build `expert_` for a target alone, as the first call of `partial_fit` does on an unfitted learner."""
        self.n_features_in_: int = n_features
        self._set_classes(classes)
        self.check_size(n_features, len(self.classes_), 0)
        self.expert_ = self.build(None)
        return self

    def required(self, sources: Sources | None) -> Sources:
        """Return `sources`, or raise NotFittedError if there are none."""
        if sources is None:
            raise NotFittedError(f"{type(self).__name__} needs sources: call fit on them first")
        return sources

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        """Raise ValueError if the learner cannot take a task of this size. The learner need not be fitted."""
        if n_classes > 2 and not self._supports_multiclass():
            raise ValueError(
                f"Only binary classification is supported by {self._get_model_name()}; found {n_classes} classes"
            )
        if n_classes > MAX_CLASSES:
            raise ValueError(f"found {n_classes:,} classes; the limit is {MAX_CLASSES:,}")
        if n_features * count_outputs(n_classes) * (n_sources + self.parameters_per_feature) > MAX_WEIGHTS:
            raise ValueError(
                f"{n_features:,} columns, {n_classes} classes and {n_sources} sources "
                f"need more weights than the limit of {MAX_WEIGHTS:,}"
            )

    @property
    def uses_sources(self) -> bool:
        """Whether a config without the key `pretrain` fits a user's class on the sources."""
        return True

    @property
    def has_probabilities(self) -> bool:
        """Whether the softmax of the scores estimates the class probabilities."""
        return self.scores_are_logits

    @property
    def n_outputs_(self) -> int:
        return count_outputs(len(self.classes_))

    def __sklearn_is_fitted__(self) -> bool:
        return "expert_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self.counts_only
        tags.classifier_tags.poor_score = self.counts_only
        tags.classifier_tags.multi_class = self._supports_multiclass()
        return tags

    def _supports_multiclass(self) -> bool:
        return not self.two_classes_only

    def _get_model_name(self) -> str:
        return type(self).__name__

    def _get_default_classes(self) -> ArrayLike:
        return -1, 1

    def _predict_then_update(self, rows: Rows, labels: Array) -> Array:
        return get_predicted_classes(self.expert_.run(rows, labels))

    def _update(self, rows: Rows, labels: Array) -> None:
        self.expert_.run(rows, labels)

    def _compute_scores(self, X: MatrixLike) -> Array:
        rows = self._prepare_query(X)
        return self.expert_.run(rows, NO_LABELS)

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None, compute_scores: bool
    ) -> tuple[Array, Array | None]:
        """Return the class indices and scores of the events that `is_prediction` marks (None marks all).

        `labels` may contain UNLABELED. The scores may be None unless `compute_scores` is true.
        """
        scores = run_expert(self.expert_, rows, labels)
        if is_prediction is not None:
            self._is_prediction_event = is_prediction
            scores = scores[is_prediction]
        return get_predicted_classes(scores), scores

    def _select_prediction_events(self, history: Array) -> Array:
        """Reduce one item for each event of the last call to one for each row: a delayed label is a second event."""
        is_prediction = self.__dict__.get("_is_prediction_event")
        return history if is_prediction is None else history[is_prediction]

    def _prepare_query(self, X: MatrixLike) -> Rows:
        if "expert_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit, partial_fit or prequential")
        return self._convert_input(X, reset=False)

    def _prepare_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> tuple[Rows, Array]:
        """Return the validated rows and class indices, and build the expert if there is none."""
        if "expert_" not in self.__dict__:
            return self._prepare_first_stream(X, y, classes)
        rows = self._convert_input(X, reset=False)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the classes of the first call, {self.classes_!r}")
        self.__dict__.pop("_is_prediction_event", None)
        return rows, encode_labels(validate_labels(y, len(rows), type(self).__name__), self.classes_)

    def _prepare_first_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> tuple[Rows, Array]:
        self._reset()
        if is_data_frame(X):
            if requires_encoding(X, self.accepts_tables):
                self.encoder_ = fit_stream_encoder(X)
            else:
                self._fit_numeric_frame(X.iloc[:1])
        rows = self._convert_input(X, reset=True)
        y = validate_labels(y, len(rows), type(self).__name__)
        self.start_without_sources(rows.n_features, self._get_default_classes() if classes is None else classes)
        try:
            return rows, encode_labels(y, self.classes_)
        except ValueError:
            self._reset()  # so that the next call can give other classes
            raise

    def _fit_numeric_frame(self, frame: pd.DataFrame) -> None:
        if (mask := find_feature_columns(frame, self)) is not None:
            self._feature_mask = mask
        if self.accepts_tables:
            self._fill_values = frame.mean()

    def _reset(self) -> None:
        for name in _INPUT_STATE:
            self.__dict__.pop(name, None)

    def _set_classes(self, classes: ArrayLike) -> None:
        validate_parameters(self)
        self.classes_: Array = np.unique(classes)
        if len(self.classes_) < 2:
            raise ValueError(f"found one class, {self.classes_.tolist()}; give all of them as classes=")

    def _convert_input(self, X: Any, reset: bool) -> Rows:
        """Return `X` as validated rows. With `reset`, record the number and the names of its columns."""
        if type(X) is Rows:
            rows = X
        elif "encoder_" in self.__dict__:
            rows = encode_table(self.encoder_, X)
        elif is_plain_matrix(X) and "feature_names_in_" not in self.__dict__:
            rows = Rows(validate_matrix(X))
        else:
            if "_fill_values" in self.__dict__ and is_data_frame(X):
                X = X.astype(np.float64).fillna(self._fill_values)
            X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
            rows = Rows(validate_matrix(X))
        if self.counts_only:
            rows = convert_to_counts(rows, type(self).__name__)
        if reset:
            self.n_features_in_ = rows.n_features
        elif rows.n_features != self.n_features_in_:
            raise ValueError(
                f"X has {rows.n_features} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        if "_feature_mask" in self.__dict__:
            return Rows(mask_columns(rows.matrix, self._feature_mask), rows.order, feature_types=rows.feature_types)
        return rows
