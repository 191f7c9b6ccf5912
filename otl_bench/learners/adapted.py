"""Any learner behind an unsupervised domain adaptation method, which sees the warm-up rows without their labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from sklearn.base import clone

from otl_bench._numeric.rows import NUMERIC, Array, Matrix, Rows, stack_rows, validate_matrix
from otl_bench._utils.parameters import require_integer
from otl_bench.adaptation.base import AdaptationMethod, SourceMatrix
from otl_bench.adaptation.importance import DomainClassifier
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.baselines import PAIO
from otl_bench.learners.experts import Expert, run_expert
from otl_bench.learners.online import OnlineLearner, pass_classes
from otl_bench.learners.pa_regressors import PAIORegressor
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.row_by_row import check_estimator_type
from otl_bench.learners.sources import Source, SourceColumns, Sources, compute_effective_sample_size
from otl_bench.learners.warmup import WarmUp
from otl_bench.schema.label_types import NUMERIC as NUMERIC_LABELS


class _Adapted(OnlineLearner):
    learner: OnlineLearner | None = None
    method: AdaptationMethod | None = None
    warmup: Annotated[int, require_integer(10)] = 200

    @property
    def columns(self) -> SourceColumns:
        return getattr(self.learner, "columns", None)

    @columns.setter
    def columns(self, columns: SourceColumns) -> None:
        self.learner = self._get_learner()
        if hasattr(self.learner, "columns"):
            self.learner.columns = columns

    @property
    def has_probabilities(self) -> bool:
        return self._get_learner().has_probabilities

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        self._get_learner().check_size(n_features, n_classes, n_sources)

    def build(self, sources: Sources | None) -> Expert:
        sources = self.required(sources).copy_if_borrowed()
        self.__dict__.pop("effective_size_", None)
        pooled = sources.pooled
        unadapted = self._fit_expert(pooled.rows, pooled.labels, sources.domain, pooled.weights, sources.each)
        return WarmUp(unadapted, self.warmup, partial(self._build_adapted_expert, sources))

    def _get_learner(self) -> OnlineLearner:
        if self.learner is None:
            return PAIORegressor() if self.label_type is NUMERIC_LABELS else PAIO()
        check_estimator_type(self.learner, self.label_type)
        return self.learner

    def _build_adapted_expert(self, sources: Sources, target: Rows, target_labels: Array) -> Expert:
        method = DomainClassifier() if self.method is None else clone(self.method)
        # Resampling applies the known sample weights, so that the method sees the distribution that they define.
        matrices = []
        label_blocks = []
        for source in sources.each:
            rows, labels = source.resample_rows(False, method.random_state)
            matrices.append(SourceMatrix(rows.copy_matrix(), source.columns))
            label_blocks.append(labels)
        sample_weight, transform = method.adapt_sources(matrices, target.matrix)
        if sample_weight is not None:
            self.effective_size_ = compute_effective_sample_size(sample_weight)
        rows = Rows(stack_rows([matrix.X for matrix in matrices]), feature_types=sources.pooled.rows.feature_types)
        labels = np.concatenate(label_blocks)
        domain = np.repeat([source.name for source in sources.each], [len(block) for block in label_blocks])
        if transform is None:
            expert = self._fit_expert(rows, labels, domain, sample_weight, sources.each)
        else:
            projected_rows = _project_rows(transform, rows.matrix)
            expert = _ProjectedExpert(transform, self._fit_expert(projected_rows, labels, domain, sample_weight, []))
        expert.run(target, target_labels)
        return expert

    def _fit_expert(
        self, rows: Rows, labels: Array, domain: Array, sample_weight: Array | None, masked_sources: Sequence[Source]
    ) -> Expert:
        learner: Any = clone(self._get_learner())
        if hasattr(learner, "columns"):
            learner.columns = {source.name: source.columns for source in masked_sources} or None
        classes = self._get_classes()
        y = self.label_type.decode_labels(labels, classes)
        return learner.fit(rows, y, domain, sample_weight, **pass_classes(classes)).expert_


class Adapted(_Adapted, OnlineClassifier):
    """A learner whose sources are adapted to the first rows of the target.

    `learner` predicts the warm-up rows unadapted. Then `method` is fitted on the sources and on those rows, without
    their labels. The learner is refitted on the weighted or projected sources, and learns the warm-up rows again.
    It has `predict_proba` if `learner` does.

    Parameters
    ----------
    learner : OnlineClassifier, default=PAIO()
    method : AdaptationMethod, default=DomainClassifier()
    warmup : int, default=200
        The number of warm-up rows. A row counts when the learner is updated with it, that is, when its label arrives.

    Attributes
    ----------
    effective_size_ : float
        The effective sample size of the sources under importance weights. Set after the warm-up.

    Examples
    --------
    >>> from otl_bench import ULSIF, SourceOnly
    >>> model = Adapted(learner=SourceOnly(), method=ULSIF(), warmup=10)
    >>> model.fit([[1, 0], [0, 1]] * 10, [1, -1] * 10).prequential([[2, 0]] * 12, [1] * 12)[-2:]
    array([1, 1])

    References
    ----------
    Pan and Yang, "A survey on transfer learning", IEEE TKDE, 2010.
    """


class AdaptedRegressor(_Adapted, OnlineRegressor):
    """A regressor whose sources are adapted to the first rows of the target.

    Parameters
    ----------
    learner : OnlineRegressor, default=PAIORegressor()
    method, warmup
        As in `Adapted`.

    Examples
    --------
    >>> model = AdaptedRegressor(warmup=10).fit([[-1], [1]] * 500, [10, 30] * 500)
    >>> model.prequential([[1]] * 12, [30] * 12)[-2:].round()
    array([29., 29.])
    """


class _ProjectedExpert:
    accepts_unlabeled = True

    def __init__(self, transform: Callable[[Matrix], Matrix], expert: Expert) -> None:
        self.transform = transform
        self.expert = expert

    def run(self, rows: Rows, labels: Array) -> Array:
        rows = rows.copy_distinct()
        return run_expert(self.expert, _project_rows(self.transform, rows.matrix)[rows.order], labels)


def _project_rows(transform: Callable[[Matrix], Matrix], X: Matrix) -> Rows:
    projected = validate_matrix(transform(X))
    return Rows(projected, feature_types=np.full(projected.shape[1], NUMERIC, np.int8))
