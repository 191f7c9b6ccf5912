"""The linear base learner of the dense views."""

from typing import ClassVar

import numpy as np

from otl_bench._utils.parameters import NonNegativeFloat, PositiveFloat
from otl_bench.learners.stack.base import EMBEDDING_VIEW, BaseLearner, Batch, DenseContext, StackContext
from otl_bench.learners.stack.meta import Events, MetaFeature, MetaLearner
from otl_bench.learners.stack.source_selection import adjust_to_skill


class LinearLearner(BaseLearner):
    """Two Bayesian logistic regressions: one starts at 0, and one corrects a learned mixture of the sources' models.

    Parameters
    ----------
    target_variance, residual_variance : float
        The prior variance of a weight in the first model and in the second.
    mixture_variance : float
        The prior variance of the pooled source model's weight in the mixture. The sources' own models share as much.
    process_noise : float
        The share of its prior variance that a weight of the first model regains at each row; the second gets a quarter.
    """

    name: ClassVar[str] = "linear"
    target_variance: PositiveFloat = 0.3
    residual_variance: PositiveFloat = 0.03
    mixture_variance: PositiveFloat = 0.2
    process_noise: NonNegativeFloat = 1e-3

    def create_members(self, context: StackContext) -> list[_LinearMember]:
        return [_LinearMember(self, dense) for dense in context.dense.values()]


class _LinearMember:
    def __init__(self, learner: LinearLearner, context: DenseContext) -> None:
        self.view_name = context.name
        self.features = _describe_features(context)
        intercept_variance = 0.1 if context.name == EMBEDDING_VIEW else 1.0
        self.target_model = context.create_model(learner.target_variance, 1.0, learner.process_noise)
        self.residual_model = context.create_model(
            learner.residual_variance, intercept_variance, learner.process_noise / 4
        )
        self.mixture: MetaLearner | None = None
        if context.source_matrices:
            models = context.source_models
            n_sources = len(models.shares)
            norms = np.linalg.norm(models.weights, axis=(0, 1)) + 1e-12
            # The pooled model's weight is credited to its sources, in the scale of each one's own model.
            self.source_loadings = np.vstack([np.eye(n_sources), models.shares * norms[-1] / norms[:-1]])
            features = [MetaFeature(0.0, learner.mixture_variance / n_sources) for _ in range(n_sources)]
            features.append(MetaFeature(1.0, learner.mixture_variance))
            self.mixture = MetaLearner(features, context.n_classes, (1e-4, 0.0))

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        dense = batch.dense[self.view_name]
        labels = batch.labels
        if self.mixture:
            probabilities = np.empty((len(labels), 2, self.mixture.n_classes))
            events = Events(dense.source_logits, probabilities, np.zeros(len(labels), np.intp))
            weights = self.mixture.combine_scores(events, labels, batch.scores, first_feature + 1)
            batch.source_weights.append((self.view_name, weights, self.source_loadings))
        self.target_model.predict_then_update(dense.target_scaled, labels, batch.scores, first_feature)
        self.residual_model.predict_then_update(dense.target_scaled, labels, batch.scores, first_feature + 1)


def _describe_features(context: DenseContext) -> list[MetaFeature]:
    if not context.source_matrices:
        return [MetaFeature(0.6, 0.03, warmup=2), MetaFeature(0.0, 0.03)]
    if context.name == EMBEDDING_VIEW:
        return [adjust_to_skill(MetaFeature(0.01, 0.005, 100), context.skill), MetaFeature(0.48, 0.01)]
    return [MetaFeature(0.16, 0.01, warmup=10), MetaFeature(0.25, 0.03)]
