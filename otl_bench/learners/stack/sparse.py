"""The base learner of word counts and other sparse features."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import NonNegativeFloat, PositiveFloat
from otl_bench.learners.stack.base import SPARSE_VIEW, BaseLearner, Batch, StackContext
from otl_bench.learners.stack.gather import TILE_SIZE
from otl_bench.learners.stack.meta import MetaFeature
from otl_bench.learners.stack.source_selection import adjust_to_skill, compute_difficulty
from otl_bench.learners.stack.sparse_kernel import (
    FIRST_CLASS_COUNT,
    FIRST_SOURCE,
    N_SCORES,
    TARGET_SCORE,
    TARGET_VARIANCE,
    TRANSFER_SCORE,
    TRANSFER_VARIANCE,
    SparseSettings,
    SparseState,
    run_sparse_models,
)
from otl_bench.learners.stack.sparse_prior import fit_source_prior
from otl_bench.learners.stack.sparse_view import VECTOR_LENGTH, compact_rows

_CALIBRATION_ROWS = 64  # of each source
_MAX_CLASS_FACTOR = 5.0
_FULL_SKILL = 0.6  # sources with less skill get a smaller prior weight


class SparseLearner(BaseLearner):
    """Multinomial naive Bayes and AROW, each once on the target alone and once from the sources.

    Parameters
    ----------
    naive_bayes, arow : bool
        Whether the meta-learner gets the scores of those models.
    rate_floor, discount : float
        The idf is -log(rate_floor + document frequency). `discount` is subtracted from the count of a column that no
        source covers.
    smoothing, source_share : float
        The prior counts of naive Bayes on the plain view: a constant, and a share of the sources' counts by class.
    reweighted_smoothing, background_share : float
        Those on the reweighted view: a constant, and a share of the sources' counts regardless of class.
    uncovered_smoothing, uncovered_relevance : float
        The prior count and the relevance of a column that no source covers.
    relevance_smoothing : float
        A column's relevance is its log ratio between the classes in the sources, with this added to each count.
    source_relevance_gain, target_relevance_gain : float
        A weight's prior standard deviation is 1 + gain * relevance, in the source models and in the transfer model.
    emphasis : float
        The transfer model's inputs are multiplied by 1 + emphasis * |the current log likelihood ratio|.
    source_noise, transfer_noise, target_noise : float
        AROW's `r` in the source models, the transfer model and the target-only model.
    shrinkage, target_shrinkage : float
        Factors on AROW's precision update; the second is that of the target-only model.
    min_variance : float
        The lower bound of a weight's variance, which lets the models follow gradual concept drift.
    source_weight, source_weight_variance : float
        The prior mean of the sum of the sources' weights in the transfer model, and the prior variance of each.
    prior_means : tuple of float
        The prior means of the meta-learner's weights: two for each naive Bayes model, then one for each AROW model.
    prior_variance : float
        Their prior variance.
    warmup, source_warmup : float
        The class-balanced sample size at which a target-only score, or one of naive Bayes from the sources, is halved.
    transfer_warmup : float
        The size at which the steps of the transfer model are halved.
    """

    name: ClassVar[str] = "sparse"
    naive_bayes: bool = True
    arow: bool = True
    rate_floor: PositiveFloat = 0.00046
    discount: NonNegativeFloat = 1.3
    smoothing: PositiveFloat = 0.012
    source_share: NonNegativeFloat = 0.022
    reweighted_smoothing: PositiveFloat = 0.0018
    background_share: NonNegativeFloat = 0.074
    uncovered_smoothing: PositiveFloat = 0.0076
    uncovered_relevance: NonNegativeFloat = 0.1
    relevance_smoothing: PositiveFloat = 0.29
    source_relevance_gain: NonNegativeFloat = 2.6
    target_relevance_gain: NonNegativeFloat = 0.41
    emphasis: NonNegativeFloat = 0.41
    source_noise: PositiveFloat = 0.46
    transfer_noise: PositiveFloat = 0.58
    target_noise: PositiveFloat = 1.1
    shrinkage: PositiveFloat = 0.43
    target_shrinkage: PositiveFloat = 0.18
    min_variance: NonNegativeFloat = 0.05
    source_weight: NonNegativeFloat = 0.36
    source_weight_variance: PositiveFloat = 0.032
    prior_means: tuple[float, ...] = (0.55, 0.62, 0.15, 0.4, 0.6, 4.2)
    prior_variance: PositiveFloat = 0.55
    warmup: NonNegativeFloat = 105.0
    source_warmup: NonNegativeFloat = 150.0
    transfer_warmup: NonNegativeFloat = 20.0

    def create_members(self, context: StackContext) -> list[SparseMember]:
        is_used = context.layout.sparse_mask is not None and (self.naive_bayes or self.arow)
        return [SparseMember(self, context)] if is_used else []


class SparseMember(WritableArraysMixin):
    def __init__(self, learner: SparseLearner, context: StackContext) -> None:
        mask = context.layout.sparse_mask
        self.view_name = SPARSE_VIEW
        self.learner = learner
        self.feature_mask = np.empty(0, bool) if mask is None or mask.all() else mask
        self.settings = SparseSettings(*(float(getattr(learner, name)) for name in SparseSettings._fields))
        self.prior = fit_source_prior(context, self.feature_mask, learner)
        self.selected = slice(0 if learner.naive_bayes else TARGET_SCORE, N_SCORES if learner.arow else TARGET_SCORE)
        self.source_loadings = np.eye(len(context.sources))
        self._reset_state()
        self.features = self._describe_features(context)[self.selected]

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        scores, weights = self._score_rows(batch.rows, batch.labels, batch.drift_indices)
        batch.scores[:, :, first_feature : first_feature + len(self.features)] = scores[:, :, self.selected]
        batch.source_weights.append((SPARSE_VIEW, weights, self.source_loadings))

    def _score_rows(self, rows: Rows, labels: Array, drift_indices: list[int]) -> tuple[Array, Array]:
        X = compact_rows(rows, self.feature_mask, VECTOR_LENGTH)
        _, n_outputs, n_sources = self.prior.models.shape
        scores = np.empty((len(labels), n_outputs, N_SCORES))
        weights = np.empty((len(labels), n_sources))
        # An odd number of cache lines in each row keeps the rows in different cache sets.
        width = (int((X.indptr[1:] - X.indptr[:-1]).max()) // VECTOR_LENGTH + 1 | 1) * VECTOR_LENGTH
        buffer = np.empty((self.table.shape[1] + 5, width), np.float32)
        start = 0
        while True:
            state = SparseState(
                self.table,
                self.class_totals,
                self.class_counts,
                self.source_weights,
                self.drift_statistics,
                self.counters,
            )
            n_processed = run_sparse_models(
                X.indptr[start:],
                X.indices,
                X.data,
                labels[start:],
                state,
                self.settings,
                buffer,
                scores[start:],
                weights[start:],
            )
            if not n_processed:
                return scores, weights
            start += n_processed
            drift_indices.append(start)
            self._reset_state()  # unlearning would take as long as learning did

    def _reset_state(self) -> None:
        learner, prior = self.learner, self.prior
        n_features, n_outputs, n_sources = prior.models.shape
        n_classes = len(prior.class_counts)
        first_weight = FIRST_CLASS_COUNT + 2 * n_classes
        n_fields = first_weight + n_outputs * (FIRST_SOURCE + n_sources)
        self.table = np.zeros((n_features, -(-n_fields // TILE_SIZE) * TILE_SIZE), np.float32)
        self.table[:, :FIRST_CLASS_COUNT] = prior.frequencies.T
        counts = self.table[:, FIRST_CLASS_COUNT:first_weight]
        counts[:, :n_classes] = prior.background[:, None]
        counts[:, n_classes:] = (learner.smoothing + learner.source_share * prior.class_counts).T
        weights = self.table[:, first_weight:n_fields].reshape(n_features, n_outputs, -1)
        weights[:, :, TARGET_VARIANCE] = 1
        weights[:, :, TRANSFER_VARIANCE] = ((1 + learner.target_relevance_gain * prior.relevance) ** 2)[:, None]
        weights[:, :, FIRST_SOURCE:] = prior.models
        self.class_totals = 1 + counts[prior.frequencies[0] > 0].sum(axis=0, dtype=np.float64).reshape(2, n_classes)
        variances = np.full(n_sources, learner.source_weight_variance)
        self.source_weights = np.column_stack([learner.source_weight * prior.shares, variances])
        self.drift_statistics = np.tile([0.0, 5.0, 10.0], (n_classes, 1))
        self.class_counts = np.zeros(n_classes)
        self.counters = np.zeros(2, np.int64)

    def _describe_features(self, context: StackContext) -> list[MetaFeature]:
        learner = self.learner
        squares = np.zeros(N_SCORES)
        for source in context.sources:
            rows = source.rows[:_CALIBRATION_ROWS]
            scores, _ = self._score_rows(rows, np.full(len(rows), -1), [])
            if scores.shape[1] > 1:
                scores -= scores.mean(axis=1, keepdims=True)
            squares += (scores**2).sum(axis=1).mean(axis=0) / len(context.sources)
        # A score is normalized over all classes, so with more classes its best weight is larger and less certain.
        class_factor = min(context.n_classes / 2, _MAX_CLASS_FACTOR)
        warmups = [learner.warmup, learner.warmup, learner.source_warmup, learner.source_warmup]
        warmups += [learner.warmup, learner.warmup]
        priors = [
            MetaFeature(mean, class_factor * learner.prior_variance, warmup / class_factor, initial_square=square)
            for mean, warmup, square in zip(learner.prior_means, warmups, squares, strict=True)
        ]
        features = [adjust_to_skill(prior, self.prior.skill) for prior in priors]
        if self.prior.skill:
            mean = priors[TRANSFER_SCORE].mean * min(self.prior.skill / _FULL_SKILL, 1)
            mean *= compute_difficulty(self.prior.skill) ** 0.3  # a source that is easy may still transfer poorly
            variance = features[TRANSFER_SCORE].variance / 2
            features[TRANSFER_SCORE] = features[TRANSFER_SCORE]._replace(mean=mean, variance=variance, warmup=0.0)
        return features
