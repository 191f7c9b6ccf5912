"""TransferPipeline."""

import copy
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from otl_bench._numeric.rows import Array, Matrix, MatrixLike, Rows, convert_to_matrix, mask_columns
from otl_bench._utils.estimator import ClassifierMixin, DataclassEstimator
from otl_bench.datasets.domain import is_table
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.baselines import PAIO
from otl_bench.learners.inputs import find_feature_columns, requires_encoding
from otl_bench.learners.sources import SourceColumns, resolve_source_masks, validate_sample_weight
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.chain import (
    FeatureMasks,
    FittedSteps,
    SourceData,
    TransformedSources,
    Transformer,
    complete_steps,
    fit_steps,
    select_rows,
)

if TYPE_CHECKING:
    import pandas as pd

_ALL_ROWS = slice(None)


def _has_probabilities(pipeline: TransferPipeline) -> bool:
    return hasattr(getattr(pipeline, "learner_", pipeline.steps[-1]), "predict_proba")


class TransferPipeline(ClassifierMixin, DataclassEstimator):
    """Preprocessing steps fitted on the sources, followed by an online learner.

    `fit` fits the steps and the learner on the sources. The other methods transform target rows and pass them to the
    learner; the steps never change on the target. A first step from another library gets the input as it is.
    Otherwise, a DataFrame with a missing value or a column that is not numeric gets a `TabularEncoder` first.

    As in scikit-learn's `make_pipeline`, a nested parameter is named by the lower-case class name: `homotlms__C`.

    Parameters
    ----------
    steps : list
        Transformers, then an `OnlineClassifier`. They are copied, not modified.
    columns : int, list, mask or dict of them by source, optional
        The input columns that the sources have. By default, the learner's `columns`, which then also refer to the
        input. The pipeline maps them through the steps.
    pretrain : bool, default=True
        If false, `fit` fits only the steps, and the learner starts on the target from zero.

    Attributes
    ----------
    steps_ : list
        The fitted transformers, including an automatic `TabularEncoder`.
    learner_ : OnlineClassifier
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
    ) -> Self:
        """Fit the steps and the learner on the sources, discarding any earlier state.

        `domain` names each row's source. `pairs` holds the same unlabelled items in the sources' and in the target's
        columns, for a first step such as `CCAMap`. `feature_types` declares what each column of a matrix holds.
        """
        if isinstance(X, Rows) and feature_types is None:
            feature_types = X.feature_types
        X = self._validate_input(X, reset=True)
        if y is None:
            raise ValueError("TransferPipeline requires y to be passed, but the target y is None")
        labels: Array = column_or_1d(y, warn=True)
        domain = np.full(len(labels), "source") if domain is None else column_or_1d(domain)
        check_consistent_length(X, labels, domain)
        source_names, source_indices = np.unique(domain, return_inverse=True)
        masks = self._resolve_masks(source_names.tolist(), X.shape[-1])
        weights = validate_sample_weight(sample_weight, len(labels))
        sources = SourceData(X, labels, source_indices, masks, weights, feature_types, pairs)
        transformed = fit_steps(self._complete_steps(X), sources)
        if pairs is not None:  # the target has other columns
            self._forget_input()
        if self.pretrain:
            return self.fit_learner(transformed, sources, classes=classes)
        self.set_fitted_steps(transformed.steps)
        self.learner_.start_without_sources(transformed.rows.n_features, labels if classes is None else classes)
        return self

    def fit_learner(
        self,
        transformed: TransformedSources,
        sources: SourceData,
        order: Array | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Fit only the learner, on the rows `order` of sources whose steps other pipelines may share."""
        assert sources.y is not None
        order = np.arange(len(sources.y)) if order is None else order
        domain = sources.get_domain()[order]
        self.set_fitted_steps(transformed.steps)
        names = list(transformed.steps.masks)
        source_names = [names[index] for index in np.unique(sources.source_indices[order])]
        _set_columns(self.learner_, {name: transformed.steps.masks[name] for name in source_names})
        self.learner_.fit(transformed.rows[order], sources.y[order], domain, sources.sample_weight[order], classes)
        return self

    def set_fitted_steps(self, fitted_steps: FittedSteps) -> Self:
        """Adopt steps that are already fitted, with a new copy of the learner."""
        self._fitted_steps = fitted_steps
        self.steps_ = fitted_steps.steps
        self.learner_: OnlineClassifier = copy.deepcopy(self._get_learner())
        return self

    def transform_rows(self, X: MatrixLike) -> Rows:
        """Transform target rows into the learner's input.

        Without `fit`, only steps that need no sources work. An encoder is then fitted on the first row.
        """
        is_fitted = self.__sklearn_is_fitted__()
        X = self._validate_input(X, reset=not is_fitted, arrived_rows=slice(1))
        if not is_fitted:
            first_row = SourceData(select_rows(X, slice(1)), None, np.zeros(1, np.intp), {None: None}, np.zeros(1))
            self.set_fitted_steps(fit_steps(self._complete_steps(X), first_row).steps)
        return self._fitted_steps.transform_rows(X)

    def prequential(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Array:
        """Learn the target rows in order, and return each row's label as predicted before learning it."""
        rows = self.transform_rows(X)
        return self.learner_.prequential(rows, y, classes)

    def partial_fit(self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more target rows, in order."""
        rows = self.transform_rows(X)
        self.learner_.partial_fit(rows, y, classes)
        return self

    def predict(self, X: MatrixLike) -> Array:
        return self._get_fitted_learner().predict(self.transform_rows(X))

    def decision_function(self, X: MatrixLike) -> Array:
        return self._get_fitted_learner().decision_function(self.transform_rows(X))

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike) -> Array:
        return self._get_fitted_learner().predict_proba(self.transform_rows(X))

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
        tags.classifier_tags = step_tags[-1].classifier_tags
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

    def _get_learner(self) -> OnlineClassifier:
        if not (isinstance(self.steps, list | tuple) and self.steps and isinstance(self.steps[-1], OnlineClassifier)):
            raise TypeError(
                f"TransferPipeline: steps must be a list that ends with an OnlineClassifier, not {self.steps!r}; "
                "give the steps without names, and wrap another library's classifier in Incremental"
            )
        return self.steps[-1]

    def _get_fitted_learner(self) -> OnlineClassifier:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TransferPipeline is not fitted yet: call fit, partial_fit or prequential")
        return self.learner_

    def _resolve_masks(self, source_names: list[Any], n_features: int) -> FeatureMasks:
        columns = getattr(self._get_learner(), "columns", None) if self.columns is None else self.columns
        masks = resolve_source_masks(columns, source_names, n_features, getattr(self, "feature_names_in_", None))
        if getattr(self._get_learner(), "columns", None) is not None and all(mask is None for mask in masks):
            masks[0] = np.ones(n_features, bool)  # replaces the learner's selection, which names input columns
        return dict(zip(source_names, masks, strict=True))

    def _complete_steps(self, X: MatrixLike) -> list[Transformer]:
        steps = list(self.steps[:-1])
        return steps if _starts_with_external_step(steps) else complete_steps(steps, X)

    def _validate_input(self, X: MatrixLike, reset: bool, arrived_rows: slice = _ALL_ROWS) -> Matrix | pd.DataFrame:
        """Return the input as it is if the first step converts it, and otherwise a matrix without identifiers."""
        if isinstance(X, Rows):
            X = X.copy_matrix()
        if reset:
            self._get_learner()
            self._forget_input()
            self.__dict__.pop("learner_", None)
        steps = self.steps[:-1] if reset else self.steps_
        if _starts_with_external_step(steps):
            unconverted: Any = X if getattr(X, "ndim", None) == 2 else np.array(X, object)  # such as a list of texts
            return validate_data(self, unconverted, skip_check_array=True) if reset else unconverted
        has_encoder = bool(steps) and getattr(steps[0], "accepts_tables", False)
        if has_encoder and not reset:
            return X  # the encoder matches the columns by name
        is_encoded = reset and is_table(X) and (has_encoder or requires_encoding(X, True))
        converted = X if is_encoded else convert_to_matrix(X)
        validate_data(self, X if is_table(X) else converted, reset=reset, skip_check_array=True)
        if is_encoded:
            return converted
        if reset and is_table(X):
            self._feature_mask = find_feature_columns(X.iloc[arrived_rows], self._get_learner())
        return mask_columns(converted, self.__dict__.get("_feature_mask"))

    def _forget_input(self) -> None:
        for name in ("n_features_in_", "feature_names_in_", "_feature_mask"):
            self.__dict__.pop(name, None)


def _starts_with_external_step(steps: Sequence[Transformer]) -> bool:
    """Such a step may select columns by name or position, or take text or NaN, so nothing may precede it."""
    return bool(steps) and not isinstance(steps[0], Step)


def _set_columns(learner: Any, masks: FeatureMasks) -> None:
    """Declare each source's feature mask to a learner that distinguishes sources by their columns."""
    if all(mask is None for mask in masks.values()):
        return
    if hasattr(learner, "learner"):  # Adapted
        learner.learner = PAIO() if learner.learner is None else learner.learner
        _set_columns(learner.learner, masks)
    elif hasattr(learner, "columns"):
        learner.columns = masks
