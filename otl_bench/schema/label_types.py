"""What differs between classification and regression, outside the learners. Importing it loads no numerical library."""

import math
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from otl_bench._numeric.rows import Array


class LabelType:
    """Data sets, events and stored runs hold encoded labels: class indices, or numbers. `classes` is None for those."""

    name: str  # the value of the key `label_type`
    kind: Literal["classification", "regression"]
    learner_noun: Literal["classifier", "regressor"]
    class_suffix: str  # of a learner's name in Python
    unlabeled: float  # the encoded label of an event that only predicts
    storage_dtype: str
    default_metrics: tuple[str, ...]
    error_metric: str  # defined on any stream; that of the curves and of the trivial predictors
    comparison_metric: str  # comparable between data sets

    def create_classes(self, n_classes: int) -> Array | None:
        """Return the classes that a study's learners get."""
        return None

    def encode_labels(self, y: Array, classes: Array | None) -> Array:
        return y

    def decode_labels(self, labels: Array, classes: Array | None) -> Array:
        return labels

    def compute_losses(self, y_true: Array, y_pred: Array, costs: Array | None) -> Array:
        raise NotImplementedError

    def convert_to_error(self, loss_sums: Array, row_counts: Any) -> Array:
        """Return the value that a curve shows for each sum of losses."""
        raise NotImplementedError

    def find_best_constant(self, y_true: Array, n_classes: int, costs: Array | None) -> Any:
        raise NotImplementedError

    def __reduce__(self) -> str:
        return self.name.upper()


class _Categorical(LabelType):
    name = "categorical"
    kind = "classification"
    learner_noun = "classifier"
    class_suffix = ""
    unlabeled = -1
    storage_dtype = "<u2"
    default_metrics = ("mistakes", "time")
    error_metric = comparison_metric = "mistakes"

    def create_classes(self, n_classes: int) -> Array:
        import numpy as np

        return np.array([-1, 1]) if n_classes == 2 else np.arange(n_classes)

    def encode_labels(self, y: Array, classes: Any) -> Array:
        return classes.searchsorted(y)

    def decode_labels(self, labels: Array, classes: Any) -> Array:
        return classes.take(labels)

    def compute_losses(self, y_true: Array, y_pred: Array, costs: Array | None) -> Array:
        return y_true != y_pred if costs is None else (y_true != y_pred) * costs[y_true]

    def convert_to_error(self, loss_sums: Array, row_counts: Any) -> Array:
        return 100 * loss_sums / row_counts

    def find_best_constant(self, y_true: Array, n_classes: int, costs: Array | None) -> Any:
        import numpy as np

        return (np.bincount(y_true, minlength=n_classes) * (1 if costs is None else costs)).argmax()


class _Numeric(LabelType):
    name = "numeric"
    kind = "regression"
    learner_noun = "regressor"
    class_suffix = "Regressor"
    unlabeled = math.nan
    storage_dtype = "<f8"
    default_metrics = ("rmse", "relative_rmse", "coverage", "interval_width")
    error_metric = "rmse"
    comparison_metric = "relative_rmse"

    def compute_losses(self, y_true: Array, y_pred: Array, costs: Array | None) -> Array:
        return (y_pred - y_true) ** 2

    def convert_to_error(self, loss_sums: Array, row_counts: Any) -> Array:
        return (loss_sums / row_counts) ** 0.5

    def find_best_constant(self, y_true: Array, n_classes: int, costs: Array | None) -> Any:
        return y_true[0] + (y_true - y_true[0]).mean()


CATEGORICAL: LabelType = _Categorical()
NUMERIC: LabelType = _Numeric()
LABEL_TYPES = {label_type.name: label_type for label_type in (CATEGORICAL, NUMERIC)}


def get_label_type(n_classes: int) -> LabelType:
    """Numeric labels have no classes."""
    return CATEGORICAL if n_classes else NUMERIC
