"""StackOTL's scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from otl_bench._numeric.primitives import get_predicted_classes
from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import Fraction, NonNegativeFloat, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import Source, Sources
from otl_bench.learners.stack.ensemble import Stack, StackSettings
from otl_bench.learners.stack.experts import resolve_experts
from otl_bench.learners.stack.layout import choose_layout
from otl_bench.learners.stack.regression.ensemble import RegressionStack
from otl_bench.learners.stack.regression.sources import Unit, standardize_sources
from otl_bench.learners.stack.regression.start import RegressionStart
from otl_bench.learners.stack.replay import TargetOnlyStack
from otl_bench.registry import SourceMode

_MAX_SOURCE_MODELS = 128


class _StackOTL(OnlineLearner):
    source_mode: ClassVar[SourceMode] = "optional"
    parameters_per_feature: ClassVar[int] = 12
    columns: Any = None
    shuffle: bool = True
    random_state: Seed = 0

    def _create_scaler(self, feature_types: Array | None) -> None:
        """The table view standardizes along the stream by itself, and a pending row is recognised by its raw values."""

    @property
    def source_weights_(self) -> Array:
        if not self.sources_:
            raise AttributeError(f"{type(self).__name__} has source_weights_ only if it was fitted on sources")
        weights = self._select_prediction_events(self.expert_.source_weights)  # type: ignore[attr-defined]
        groups = np.arange(len(self.sources_)) % weights.shape[1]
        return weights[:, groups] / np.bincount(groups)[groups]

    def _group_sources(self, sources: Sequence[Source]) -> list[Source]:
        """Record the sources' names, and return one source for each model of them."""
        self.sources_ = [source.name for source in sources]
        n_groups = min(len(sources), _MAX_SOURCE_MODELS)
        return [self._pool_sources(sources[first::n_groups]) for first in range(n_groups)]

    def _pool_sources(self, sources: Sequence[Source]) -> Source:
        """Return one source with equal row weights, in its training order."""
        samples = [source.resample_rows(self.shuffle, self.random_state) for source in sources]
        order = np.concatenate([rows.order for rows, _ in samples])
        labels = np.concatenate([labels for _, labels in samples])
        if len(sources) > 1 and self.shuffle:
            permutation = create_rng(self.random_state, "pooled").permutation(len(order))
            order, labels = order[permutation], labels[permutation]
        masks = [source.columns for source in sources if source.columns is not None]
        union = np.logical_or.reduce(masks) if len(masks) == len(sources) else None
        rows = Rows(sources[0].rows.matrix, order, feature_types=sources[0].rows.feature_types)
        return Source(sources[0].name, rows, labels, np.ones(len(labels)), union)


class StackOTL(_StackOTL, OnlineClassifier):
    """Online Bayesian stacking of source and target models, for any data.

    It takes any number of classes and of sources (none too), heterogeneous sources, and a matrix or a DataFrame.

    Parameters
    ----------
    experts : list, default="default"
        The base learners. An entry is a name ("sparse", "linear", "trees", "neighbors", "tracking", "label_history",
        or "default" for those six), an algorithm's name, "module:Class", a dict of `name` and parameters, or an
        online classifier.
    process_noise, ordered_process_noise : float, default=1e-4, 2e-3
        The share of its prior variance that a weight of the meta-learner regains at each row, in its models of
        independent rows and in its model of an ordered stream.
    ordered_prior : float, default=0.1
        The prior probability of an ordered stream.
    columns : int, mask, list or dict, optional
        The columns that the sources cover; a dict gives them by source.
    shuffle, random_state
        As in `PAIO`.

    Attributes
    ----------
    sources_ : list
        The names of the sources.
    source_weights_ : ndarray of shape (n_samples, n_sources)
        The weight of each source's model at each row of the last call that learned. Below 0, the model is reversed.
        After `fit`, it has one row: the prior weights.

    References
    ----------
    Wolpert, "Stacked generalization", Neural Networks, 1992.
    Spiegelhalter and Lauritzen, "Sequential updating of conditional probabilities on directed graphical structures",
    Networks, 1990.

    Examples
    --------
    >>> model = StackOTL().fit([[1, 0], [0, 1], [2, 0], [0, 2]], ["a", "b", "a", "b"], domain=[1, 1, 2, 2])
    >>> model.prequential([[3, 0], [0, 3]], ["a", "b"]).tolist()
    ['a', 'b']
    """

    config_name: ClassVar[str] = "StackOTL"
    scores_are_logits: ClassVar[bool] = True
    experts: str | Sequence[Any] = "default"
    process_noise: NonNegativeFloat = 1e-4
    ordered_process_noise: NonNegativeFloat = 2e-3
    ordered_prior: Fraction = 0.1

    def build(self, sources: Sources | None) -> Expert:
        groups = self._group_sources(sources.each if sources else [])
        meta_settings = self.process_noise, self.ordered_process_noise, self.ordered_prior
        settings = StackSettings(resolve_experts(self.experts), *meta_settings, self.classes_)
        if sources is None:
            return TargetOnlyStack(settings)
        return Stack(settings, groups, groups[0].rows, choose_layout(groups))

    def _run_events(
        self, rows: Rows, labels: Array, is_prediction: Array | None = None, compute_scores: bool = False
    ) -> tuple[Array, Array | None]:
        if is_prediction is not None or not len(labels):
            return super()._run_events(rows, labels, is_prediction, compute_scores)
        scores = self.expert_.run(rows, labels, is_immediate=True)  # type: ignore[call-arg]
        return get_predicted_classes(scores), scores


class StackOTLRegressor(_StackOTL, OnlineRegressor):
    """Online Bayesian stacking of source and target models, for numeric labels.

    It takes tables, text and embeddings, any number of sources (none too), and labels in any unit. It has no settings.

    Parameters
    ----------
    columns, shuffle, random_state
        As in `StackOTL`.

    Attributes
    ----------
    sources_ : list
        The names of the sources.
    source_weights_ : ndarray of shape (n_samples, n_sources)
        The weight of each source's models at each row of the last call. Below 0, they are reversed.

    References
    ----------
    Breiman, "Stacked regressions", Machine Learning, 1996.

    Examples
    --------
    >>> X, X_target = [[value] for value in range(100)], [[37 * value % 100] for value in range(40)]
    >>> model = StackOTLRegressor().fit(X, [2 * value for (value,) in X])
    >>> model.partial_fit(X_target, [1000 + 2 * value for (value,) in X_target]).predict([[50]]).round(-1)
    array([1100.])
    """

    config_name: ClassVar[str] = "StackOTL"

    def build(self, sources: Sources | None) -> Expert:
        standardized, unit = standardize_sources(sources.each) if sources else ([], Unit(0.0, 1.0))
        groups = self._group_sources(standardized)
        return RegressionStart(RegressionStack(groups, groups[0].rows, choose_layout(groups)) if groups else None, unit)

    def _run_expert(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        return self.expert_.run(rows, labels, is_immediate)  # type: ignore[call-arg]
