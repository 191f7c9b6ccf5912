"""StackOTL's scikit-learn estimator."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import Fraction, NonNegativeFloat, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert
from otl_bench.learners.sources import Source, Sources
from otl_bench.learners.stack.ensemble import MetaSettings, Stack, create_stack
from otl_bench.learners.stack.experts import resolve_experts
from otl_bench.learners.stack.layout import choose_layout
from otl_bench.learners.stack.target_only import TargetOnlyStack
from otl_bench.registry import SourceMode

_MAX_SOURCE_MODELS = 32


class StackOTL(OnlineClassifier):
    """Online Bayesian stacking of source and target models, for any data.

    It takes any number of classes and of sources (none too), heterogeneous sources, and a matrix or a DataFrame.

    Parameters
    ----------
    experts : list, default="default"
        The base learners. An entry is a name ("sparse", "linear", "trees", "neighbors", "tracking", "label_history",
        or "default" for those six), an algorithm's name, "module:Class", a dict of `name` and parameters, or an
        online classifier.
    process_noise, ordered_process_noise : float, default=1e-4, 2e-3
        The share of its prior variance that a weight of the meta-learner regains at each row, in its model of
        independent rows and in its model of an ordered stream.
    ordered_prior : float, default=0.04
        The prior probability of the second model.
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
    source_mode: ClassVar[SourceMode] = "optional"
    scores_are_logits: ClassVar[bool] = True
    parameters_per_feature: ClassVar[int] = 12
    experts: str | Sequence[Any] = "default"
    process_noise: NonNegativeFloat = 1e-4
    ordered_process_noise: NonNegativeFloat = 2e-3
    ordered_prior: Fraction = 0.04
    columns: Any = None
    shuffle: bool = True
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        self.sources_ = [source.name for source in sources.each] if sources else []
        settings = MetaSettings((self.process_noise, self.ordered_process_noise), self.ordered_prior)
        factory = partial(create_stack, resolve_experts(self.experts), settings, self.n_features_in_, self.classes_)
        if sources is None:
            return TargetOnlyStack(partial(factory, []), len(self.classes_))
        n_groups = min(len(sources.each), _MAX_SOURCE_MODELS)
        groups = [self._pool_sources(sources.each[first::n_groups]) for first in range(n_groups)]
        return factory(groups, choose_layout(groups))

    @property
    def source_weights_(self) -> Array:
        if not isinstance(self.expert_, Stack):
            raise AttributeError("StackOTL has source_weights_ only if it was fitted on sources")
        weights = self._select_prediction_events(self.expert_.get_source_weights())
        groups = np.arange(len(self.sources_)) % weights.shape[1]
        return weights[:, groups] / np.bincount(groups)[groups]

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
