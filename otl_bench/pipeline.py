"""TransferPipeline."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d, validate_data

from otl_bench._numeric.rows import Array, MatrixLike, Rows
from otl_bench._utils.cache import LRUCache
from otl_bench._utils.estimator import DataclassEstimator
from otl_bench.learners.costs import Costs
from otl_bench.learners.inputs import SourceData, fit_features, is_empty_batch
from otl_bench.learners.online import OnlineLearner, pass_classes
from otl_bench.learners.sources import SourceColumns, validate_domain, validate_sample_weight
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.chain import Transformer, accepts_tables


def _learner_has(method: str) -> Callable[[TransferPipeline], bool]:
    return lambda pipeline: hasattr(getattr(pipeline, "learner_", pipeline.steps[-1]), method)


class TransferPipeline(DataclassEstimator):
    """Preprocessing steps fitted on the sources, followed by an online learner.

    `fit` fits the steps and the learner on the sources. The other methods transform target rows and pass them to the
    learner; the steps never change on the target. A first step from another library gets the input as it is.
    Otherwise, a table (a pandas or polars DataFrame, or a list of dicts) gets a `TabularEncoder` first.

    As in scikit-learn's `make_pipeline`, a nested parameter is named by the lower-case class name: `homotlms__C`.

    Parameters
    ----------
    steps : list
        Transformers, then an `OnlineClassifier` or `OnlineRegressor`. They are copied, not modified.
    columns : int, list, mask or dict of them by source, optional
        The input columns that the sources have. By default, the learner's `columns`, which then also refer to the
        input. The pipeline maps them through the steps.
    pretrain : bool, default=True
        If false, `fit` fits only the steps, and the learner starts on the target from zero.

    Attributes
    ----------
    steps_ : list
        The fitted transformers, including an automatic `TabularEncoder`.
    learner_ : OnlineClassifier or OnlineRegressor
        The fitted learner.

    Examples
    --------
    >>> from otl_bench import HomOTLMS, Standardize
    >>> model = TransferPipeline([Standardize(), HomOTLMS(horizon=2)])
    >>> model.fit([[10, 1], [30, 2], [11, 2], [29, 1]], ["no", "yes", "no", "yes"], domain=list("aabb"))
    TransferPipeline(steps=[Standardize(), HomOTLMS(horizon=2)])
    >>> model.prequential([[9, 1], [31, 2]], ["no", "yes"]).tolist()
    ['no', 'yes']

    References
    ----------
    Buitinck et al., "API design for machine learning software: experiences from the scikit-learn project", 2013.
    """

    def __init__(self, steps: Sequence[Transformer], *, columns: SourceColumns = None, pretrain: bool = True) -> None:
        self.steps = steps
        self.columns = columns
        self.pretrain = pretrain

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        *,
        pairs: tuple[MatrixLike, MatrixLike] | None = None,
        feature_types: Array | None = None,
        order: Array | None = None,
        cache: LRUCache | None = None,
    ) -> Self:
        """Fit the steps and the learner on the sources, discarding any earlier state.

        `domain` names each row's source. `pairs` holds the same unlabelled items in the sources' and in the target's
        columns, for a first step such as `CCAMap`. `feature_types` declares what each column of a matrix holds.
        `order` selects the rows on which the learner trains; the steps are fitted on all. Pipelines that get the same
        sources may share one `cache`, so that equal steps are fitted once.
        """
        if y is None:
            raise ValueError("TransferPipeline requires y to be passed, but the target y is None")
        labels: Array = self._get_learner()._convert_labels(column_or_1d(y, warn=True))
        columns = getattr(self._get_learner(), "columns", None) if self.columns is None else self.columns
        rows = self._fit_steps(SourceData(X, labels, domain, sample_weight, columns, feature_types, pairs, cache))
        if not self.pretrain:
            self.learner_.start_without_sources(
                rows.n_features, labels if classes is None else classes, rows.feature_types
            )
            return self
        order = np.arange(len(labels)) if order is None else order
        names = validate_domain(domain, len(labels))[order]
        if columns is not None and hasattr(self.learner_, "columns"):  # the masks refer to the output of the steps
            self.learner_.columns = {name: self._fitted_steps.masks[name] for name in np.unique(names).tolist()}
        weights = validate_sample_weight(sample_weight, len(labels))
        self.learner_.fit(rows[order], labels[order], names, weights[order], **pass_classes(classes))
        return self

    def transform_rows(self, X: MatrixLike, y: ArrayLike | None = None) -> Rows:
        """Transform target rows into the learner's input.

        Without `fit`, only steps that need no sources work. An encoder then takes the columns' types from `X`.
        """
        if not self.__sklearn_is_fitted__():
            self._fit_steps(SourceData(X, y, is_target=True))
        elif self._checks_input and getattr(X, "ndim", 2) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._fitted_steps.transform_rows(X)

    def prequential(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Array:
        """Learn the target rows in order, and return each row's label as predicted before learning it."""
        if is_empty_batch(X, y):
            return np.asarray(y)
        rows = self.transform_rows(X, y)
        return self.learner_.prequential(rows, y, **pass_classes(classes))

    def partial_fit(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more target rows, in order."""
        if not is_empty_batch(X, y):
            rows = self.transform_rows(X, y)
            self.learner_.partial_fit(rows, y, **pass_classes(classes))
        return self

    def predict(self, X: MatrixLike, costs: Costs | None = None) -> Array:
        options = {} if costs is None else {"costs": costs}  # a subclass's `predict` need not take it
        return self._get_fitted_learner().predict(self.transform_rows(X), **options)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: MatrixLike) -> Array:
        return self._get_fitted_learner().decision_function(self.transform_rows(X))

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> Array:
        return self._get_fitted_learner().predict_proba(self.transform_rows(X))

    @available_if(_learner_has("predict_interval"))
    def predict_interval(self, X: MatrixLike, coverage: float = 0.9) -> Array:
        return self._get_fitted_learner().predict_interval(self.transform_rows(X), coverage)

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return a classifier's accuracy, or a regressor's R²."""
        return self._get_fitted_learner().score(self.transform_rows(X), y, sample_weight)

    @property
    def classes_(self) -> Array:
        return self.learner_.classes_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep=False)
        for name, step in self._get_named_steps().items() if deep else ():
            parameters[name] = step
            if hasattr(step, "get_params"):
                parameters |= {f"{name}__{key}": value for key, value in step.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.steps = parameters.pop("steps", self.steps)
        named_steps = self._get_named_steps()
        if replaced_names := named_steps.keys() & parameters.keys():
            self.steps = [
                parameters.pop(name) if name in replaced_names else step for name, step in named_steps.items()
            ]
        return super().set_params(**parameters)

    def __sklearn_is_fitted__(self) -> bool:
        return "learner_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        step_tags = [get_tags(step) for step in self.steps]
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "target_tags"):
            setattr(tags, name, getattr(step_tags[-1], name))
        tags.input_tags.sparse = all(item.input_tags.sparse for item in step_tags)
        tags.input_tags.positive_only = step_tags[0].input_tags.positive_only
        return tags

    def _get_named_steps(self) -> dict[str, Transformer]:
        steps = self.steps if isinstance(self.steps, list | tuple) else []  # `fit` rejects other values
        counts: Counter[str] = Counter()
        named_steps = {}
        for step in steps:
            name = type(step).__name__.lower()
            counts[name] += 1
            named_steps[name if counts[name] == 1 else f"{name}-{counts[name]}"] = step
        return named_steps

    def _get_learner(self) -> OnlineLearner:
        if not (isinstance(self.steps, list | tuple) and self.steps and isinstance(self.steps[-1], OnlineLearner)):
            raise TypeError(
                f"TransferPipeline: steps must be a list that ends with an OnlineClassifier or an OnlineRegressor, not "
                f"{self.steps!r}; give the steps without names, and wrap another library's classifier in Incremental, "
                "or its regressor in IncrementalRegressor"
            )
        return self.steps[-1]

    def _get_fitted_learner(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TransferPipeline is not fitted yet: call fit, partial_fit or prequential")
        return self.learner_

    def _fit_steps(self, sources: SourceData) -> Rows:
        """Fit the steps and copy the learner. Return the transformed sources."""
        learner = self._get_learner()
        for name in ("learner_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self._fitted_steps, rows = fit_features(self.steps[:-1], sources, learner.encodes_tables)
        self.steps_ = self._fitted_steps.steps
        self.learner_: Any = copy.deepcopy(learner)
        if sources.pairs is None:  # pairs give the target other columns
            validate_data(self, sources.X, skip_check_array=True)
        # An encoder matches columns by name, and another library's step has its own checks.
        takes_matrix = all(isinstance(step, Step) and not accepts_tables(step) for step in self.steps_[:1])
        self._checks_input = sources.pairs is None and takes_matrix
        return rows


def fit_pipeline(
    pipeline: TransferPipeline, sources: SourceData, classes: Array | None, order: Array | None = None
) -> TransferPipeline:
    """Without `sources.y`, only the steps are fitted."""
    if sources.y is None:
        rows = pipeline._fit_steps(sources)
        pipeline.learner_.start_without_sources(rows.n_features, classes, rows.feature_types)
        return pipeline
    pipeline.columns = sources.columns if any(mask is not None for mask in sources.columns.values()) else None
    options: Any = {
        "pairs": sources.pairs,
        "feature_types": sources.feature_types,
        "order": order,
        "cache": sources.cache,
    }
    return pipeline.fit(sources.X, sources.y, sources.domain, sources.sample_weight, classes, **options)
