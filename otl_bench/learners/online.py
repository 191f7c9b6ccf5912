"""What classifiers and regressors share: input validation, the sources, and the events of a stream for one expert."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from otl_bench._numeric.primitives import NO_LABELS
from otl_bench._numeric.rows import UNSCALED, Array, MatrixLike, Rows, is_plain_matrix, validate_matrix
from otl_bench._utils.estimator import DataclassEstimator
from otl_bench._utils.parameters import validate_parameters
from otl_bench.learners.experts import Expert, count_outputs
from otl_bench.learners.inputs import SourceData, fit_features, is_empty_batch, validate_labels
from otl_bench.learners.sources import Sources, split_sources
from otl_bench.limits import MAX_WEIGHTS
from otl_bench.preprocessing.chain import FittedSteps, TransformedSources
from otl_bench.preprocessing.running import RunningScaler
from otl_bench.registry import SourceMode
from otl_bench.schema.frames import is_table_like
from otl_bench.schema.label_types import LabelType


def pass_classes(classes: ArrayLike | None) -> dict[str, Any]:
    """Return the keyword argument `classes` if it has a value, since a regressor's methods lack it."""
    return {} if classes is None else {"classes": classes}


class OnlineLearner(DataclassEstimator):
    """The base of `OnlineClassifier` and `OnlineRegressor`, and of an algorithm that has both forms."""

    label_type: ClassVar[LabelType]
    source_mode: ClassVar[SourceMode] = "required"
    target_only_name: ClassVar[str] = ""  # the algorithm that remains of one that needs sources, without them
    parameters_per_feature: ClassVar[int] = 1  # for each output, besides one for each source

    def build(self, sources: Sources | None) -> Expert:
        """Build the expert that gets the first target row. `sources` is None if `fit` was not called."""
        raise NotImplementedError

    def start_without_sources(
        self, n_features: int, labels: ArrayLike | None, feature_types: Array | None = None
    ) -> Self:
        """Build `expert_` for a target alone, as the first call of `partial_fit` does on an unfitted learner.

        `labels` give a classifier its classes, and a regressor what it predicts before its first label.
        """
        self._reset()
        return self._start_stream(n_features, labels, feature_types)

    def required(self, sources: Sources | None) -> Sources:
        """Return `sources`, or raise NotFittedError if there are none."""
        if sources is None:
            raise NotFittedError(f"{type(self).__name__} needs sources: call fit on them first")
        return sources

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        """Raise ValueError if the learner cannot take a task of this size. The learner need not be fitted."""
        if n_features * count_outputs(n_classes) * (n_sources + self.parameters_per_feature) > MAX_WEIGHTS:
            classes = f", {n_classes} classes" if n_classes else ""
            raise ValueError(
                f"{n_features:,} columns{classes} and {n_sources} sources "
                f"need more weights than the limit of {MAX_WEIGHTS:,}"
            )

    @property
    def uses_sources(self) -> bool:
        """Whether a config without the key `pretrain` fits a user's class on the sources."""
        return True

    @property
    def encodes_tables(self) -> bool:
        """False if the learner needs the raw values of a DataFrame."""
        return True

    @property
    def has_probabilities(self) -> bool:
        """Whether the softmax of the scores estimates the class probabilities."""
        return False

    @property
    def n_classes_(self) -> int:
        """0 for a regressor."""
        classes = self._get_classes()
        return 0 if classes is None else len(classes)

    @property
    def n_outputs_(self) -> int:
        return count_outputs(self.n_classes_)

    def __sklearn_is_fitted__(self) -> bool:
        return "expert_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_classes(self) -> Array | None:
        return None

    def _get_default_classes(self) -> ArrayLike | None:
        return None

    def _convert_labels(self, y: ArrayLike | None) -> Any:
        """Return `y` as the steps get it."""
        return y

    def _describe_labels(self, labels: ArrayLike | None) -> None:
        """Record what `labels` show of the stream's labels."""
        raise NotImplementedError

    def _encode_labels(self, y: Array) -> Array:
        raise NotImplementedError

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None = None, compute_scores: bool = False
    ) -> tuple[Array, Array | None]:
        """Return the encoded predictions and the scores of the events that `is_prediction` marks (None marks all).

        `labels` may contain `label_type.unlabeled`. The scores may be None unless `compute_scores` is true.
        """
        raise NotImplementedError

    def _update(self, rows: Rows, labels: Array) -> None:
        raise NotImplementedError

    def _fit_sources(
        self, X: Any, y: Any, domain: ArrayLike | None, sample_weight: ArrayLike | None, classes: ArrayLike | None
    ) -> Self:
        self._reset()
        y = self._convert_labels(y)
        columns = getattr(self, "columns", None)
        if self.encodes_tables and is_table_like(X):
            transformed = self._fit_encoder(SourceData(X, y, domain, sample_weight, columns))
            X, columns = transformed.rows, transformed.steps.masks
        rows = self._convert_input(X, reset=True)
        y = validate_labels(y, len(rows), type(self).__name__)
        validate_parameters(self)
        self._describe_sources(y, sample_weight, classes)
        labels = self._encode_labels(y)
        self._create_scaler(rows.feature_types)
        rows = self._scale_rows(rows, NO_LABELS)
        sources = split_sources(rows, labels, domain, sample_weight, columns, getattr(self, "feature_names_in_", None))
        self.check_size(rows.n_features, self.n_classes_, len(sources.each))
        self.expert_ = self.build(sources)
        return self

    def _describe_sources(self, y: Array, sample_weight: ArrayLike | None, classes: ArrayLike | None) -> None:
        raise NotImplementedError

    def _run_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> Array:
        if is_empty_batch(X, y):
            return np.asarray(y)
        rows, labels = self._prepare_stream(X, y, classes)
        predictions = self._run_events(self._scale_rows(rows, labels), labels)[0]
        return self.label_type.decode_labels(predictions, self._get_classes())

    def _learn_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> Self:
        if not is_empty_batch(X, y):
            rows, labels = self._prepare_stream(X, y, classes)
            self._update(self._scale_rows(rows, labels), labels)
        return self

    def _start_stream(self, n_features: int, labels: ArrayLike | None, feature_types: Array | None) -> Self:
        self.n_features_in_: int = n_features
        validate_parameters(self)
        self._describe_labels(labels)
        self._create_scaler(feature_types)
        self.check_size(n_features, self.n_classes_, 0)
        self.expert_ = self.build(None)
        return self

    def _reset(self) -> None:
        self._fitted_steps: FittedSteps | None = None
        self._scaler: RunningScaler | None = None
        self._is_prediction_event: Array | None = None
        for name in ("expert_", "encoder_", "feature_names_in_"):
            self.__dict__.pop(name, None)

    def _get_model_name(self) -> str:
        return type(self).__name__

    def _select_prediction_events(self, history: Array) -> Array:
        """Reduce one item for each event of the last call to one for each row: a delayed label is a second event."""
        return history if self._is_prediction_event is None else history[self._is_prediction_event]

    def _prepare_query(self, X: MatrixLike) -> Rows:
        if "expert_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit, partial_fit or prequential")
        return self._scale_rows(self._convert_input(X, reset=False), NO_LABELS)

    def _prepare_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> tuple[Rows, Array]:
        """Return the validated rows and the encoded labels, and build the expert if there is none."""
        y = self._convert_labels(y)
        if "expert_" not in self.__dict__:
            return self._prepare_first_stream(X, y, classes)
        rows = self._convert_input(X, reset=False)
        if classes is not None and not np.array_equal(np.unique(classes), known := self._get_classes()):  # type: ignore[arg-type]
            raise ValueError(f"classes={classes!r} differs from the classes of the first call, {known!r}")
        self._is_prediction_event = None
        return rows, self._encode_labels(validate_labels(y, len(rows), type(self).__name__))

    def _prepare_first_stream(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None) -> tuple[Rows, Array]:
        self._reset()
        if self.encodes_tables and is_table_like(X):
            self._fit_encoder(SourceData(X, y, is_target=True))
        rows = self._convert_input(X, reset=True)
        y = validate_labels(y, len(rows), type(self).__name__)
        self._start_stream(
            rows.n_features, self._get_default_classes() if classes is None else classes, rows.feature_types
        )
        try:
            return rows, self._encode_labels(y)
        except ValueError:
            self._reset()  # so that the next call can give other classes
            raise

    def _fit_encoder(self, sources: SourceData) -> TransformedSources:
        transformed = fit_features([], sources)
        self._fitted_steps = transformed.steps
        self.encoder_ = transformed.steps.steps[0]
        return transformed

    def _create_scaler(self, feature_types: Array | None) -> None:
        if feature_types is not None and UNSCALED in feature_types:
            self._scaler = RunningScaler(feature_types)

    def _scale_rows(self, rows: Rows, labels: Array) -> Rows:
        """Return the expert's input for these events. The scaler learns from those that have a label."""
        return self._scaler.transform(rows, labels) if self._scaler else rows

    def _convert_input(self, X: Any, reset: bool) -> Rows:
        """Return `X` as validated rows. With `reset`, record the number and the names of its columns."""
        if type(X) is Rows:
            rows = X
        elif self._fitted_steps:
            rows = self._fitted_steps.transform_rows(X)
        elif is_plain_matrix(X) and "feature_names_in_" not in self.__dict__:
            rows = Rows(validate_matrix(X))
        else:
            options = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_samples": int(reset)}
            rows = Rows(validate_matrix(validate_data(self, X, reset=reset, dtype=np.float64, **options)))
        if reset:
            self.n_features_in_ = rows.n_features
        elif rows.n_features != self.n_features_in_:
            raise ValueError(
                f"X has {rows.n_features} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return rows
