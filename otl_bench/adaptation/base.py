"""The protocol that every adaptation method follows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from otl_bench._numeric.expansion import find_origin, subtract_origin
from otl_bench._numeric.rows import Array, Matrix, MatrixLike, convert_to_matrix
from otl_bench._utils.estimator import DataclassEstimator
from otl_bench._utils.parameters import Seed, validate_parameters


class SourceMatrix(NamedTuple):
    X: Matrix
    feature_mask: Array | None  # the features that the source has; None for all


class Adaptation(NamedTuple):
    """What a learner must change in its input. None means no change."""

    sample_weight: Array | None = None  # of the stacked source rows
    transform: Callable[[Matrix], Matrix] | None = None  # of source and target rows


class AdaptationMethod(DataclassEstimator):
    """Base of the adaptation methods. A subclass implements `_fit_matrices` and `adapt_sources`."""

    random_state: Seed = 0

    def fit(self, X_source: MatrixLike, X_target: MatrixLike) -> Self:
        """Fit the method on source rows and unlabelled target rows, which have the same features."""
        validate_parameters(self)
        source = convert_to_matrix(X_source)
        target = convert_to_matrix(X_target)
        if source.shape[1] != target.shape[1]:
            raise ValueError(
                f"{type(self).__name__}: X_source has {source.shape[1]} features, but X_target has {target.shape[1]}"
            )
        self.n_features_in_ = source.shape[1]
        self.origin_ = find_origin(target)
        self._fit_matrices(subtract_origin(source, self.origin_), subtract_origin(target, self.origin_))
        return self

    def adapt_sources(self, sources: Sequence[SourceMatrix], X_target: Matrix) -> Adaptation:
        """Fit the method on several sources, and return how to adapt them to the target."""
        raise NotImplementedError

    def _fit_matrices(self, source: Matrix, target: Matrix) -> None:
        raise NotImplementedError
