"""Source models that the user has fitted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from otl_bench._numeric.rows import Array, MatrixLike, Rows, convert_to_dense_within_limit, select_columns
from otl_bench.errors import format_truncated_list
from otl_bench.learners.experts import convert_classes_to_scores, count_outputs


def requires_dense_input(model: object) -> bool:
    return isinstance(model, BaseEstimator) and not get_tags(model).input_tags.sparse


class PrefitExpert:
    """A fitted classifier, which gets its columns in the form and the order in which it was fitted on them.

    `covered_indices` are its source's columns in the order that the user listed them, or None for all columns.
    """

    accepts_unlabeled = True

    def __init__(
        self, classifier: Any, classes: Array, covered_indices: Array | None, n_features: int, names: Array | None
    ) -> None:
        if not np.array_equal(getattr(classifier, "classes_", classes), classes):
            raise ValueError(f"a source model has the classes {classifier.classes_}, but the target has {classes}")
        self.classifier = classifier
        self.classes = classes
        self.requires_dense = requires_dense_input(classifier)
        self.input_names = None if names is None else getattr(classifier, "feature_names_in_", None)
        n_inputs = getattr(classifier, "n_features_in_", None)
        if names is not None and self.input_names is not None:
            self.column_indices: Array | None = _find_columns_by_name(self.input_names, names)
        elif covered_indices is None or len(covered_indices) < n_features == n_inputs:
            self.column_indices = None
        elif (np.diff(covered_indices) < 0).any():
            raise ValueError(
                f"columns lists {format_truncated_list(covered_indices)} out of ascending order for a source model "
                "without feature names, so the order of its inputs is ambiguous: fit it on a DataFrame"
            )
        else:
            self.column_indices = np.unique(covered_indices)

    def run(self, rows: Rows, labels: Array) -> Array:
        X = self._build_input(rows)
        is_one_versus_one = getattr(self.classifier, "decision_function_shape", None) == "ovo" and len(self.classes) > 2
        if hasattr(self.classifier, "decision_function") and not is_one_versus_one:
            scores = np.array(self.classifier.decision_function(X), np.float64, order="C").reshape(len(rows), -1)
        else:
            predicted = np.asarray(self.classifier.predict(X))
            if not np.isin(predicted, self.classes).all():
                raise ValueError(f"a source model predicted a label outside the classes {self.classes.tolist()}")
            scores = convert_classes_to_scores(np.searchsorted(self.classes, predicted), len(self.classes))
        if scores.shape[1] != count_outputs(len(self.classes)) or not np.isfinite(scores).all():
            raise ValueError("a source model gave scores that are not finite, or not one for each class")
        return scores

    def _build_input(self, rows: Rows) -> MatrixLike:
        X = select_columns(rows.copy_matrix(), self.column_indices)
        if self.requires_dense or self.input_names is not None:
            X = convert_to_dense_within_limit(X, f"the source model {type(self.classifier).__name__}")
        if self.input_names is None:
            return X
        import pandas as pd

        return pd.DataFrame(X, columns=self.input_names)


def _find_columns_by_name(required_names: Array, names: Array) -> Array:
    index_by_name = {name: index for index, name in enumerate(names)}
    if missing_names := [name for name in required_names if name not in index_by_name]:
        raise ValueError(f"a source model was fitted on columns that X lacks: {format_truncated_list(missing_names)}")
    return np.array([index_by_name[name] for name in required_names])
