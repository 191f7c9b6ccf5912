"""The base learner of word counts and other sparse features."""

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.base import SPARSE_VIEW, Batch, Member, StackContext
from otl_bench.learners.stack.drift import DriftDetector
from otl_bench.learners.stack.gather import TILE_SIZE
from otl_bench.learners.stack.settings import SparseLearner
from otl_bench.learners.stack.sparse_kernel import (
    FIRST_CLASS_COUNT,
    FIRST_SOURCE,
    N_SCORES,
    N_WORK_ROWS,
    TARGET_VARIANCE,
    TRANSFER_VARIANCE,
    run_sparse_models,
)
from otl_bench.learners.stack.sparse_prior import fit_source_prior
from otl_bench.learners.stack.sparse_view import VECTOR_LENGTH, compact_rows


def create_sparse_members(learner: SparseLearner, context: StackContext) -> list[Member]:
    return [_SparseMember(learner, context)] if context.layout.sparse_mask is not None else []


class _SparseMember(WritableArraysMixin):
    def __init__(self, learner: SparseLearner, context: StackContext) -> None:
        mask = context.layout.sparse_mask
        self.view_name = SPARSE_VIEW
        self.score_names = 2 * ["target text model"] + 2 * ["source naive Bayes"]
        self.score_names += ["target text model", "transfer AROW"]
        self.learner = learner
        self.feature_mask = np.empty(0, bool) if mask is None or mask.all() else mask
        self.prior = fit_source_prior(context, self.feature_mask, learner)
        context.skills[SPARSE_VIEW] = self.prior.skill
        self.detector = DriftDetector(context.n_classes)
        self._reset_state()

    def run(self, batch: Batch) -> Array:
        learner, labels = self.learner, batch.labels
        values = learner.rate_floor, learner.emphasis, learner.noise, learner.shrinkage, learner.min_variance
        X = compact_rows(batch.rows, self.feature_mask, VECTOR_LENGTH)
        _, n_outputs, n_sources = self.prior.models.shape
        scores = np.empty((len(labels), n_outputs, N_SCORES))
        weights = batch.source_weights[SPARSE_VIEW] = np.empty((len(labels), n_sources))
        # An odd number of cache lines in each row keeps the rows in different cache sets.
        width = (int((X.indptr[1:] - X.indptr[:-1]).max()) // VECTOR_LENGTH + 1 | 1) * VECTOR_LENGTH
        buffer = np.empty((self.table.shape[1] + N_WORK_ROWS, width), np.float32)
        sizes = batch.history.balanced_sizes + 1e-9
        transfer_gains = batch.history.row_weights * sizes / (sizes + learner.transfer_warmup)
        start = 0
        while True:
            events = X.indptr[start:], X.indices, X.data, labels[start:], transfer_gains[start:]
            state = self.table, self.class_totals, self.source_means, self.source_variances, self.detector.get_state()
            outputs = buffer, scores[start:], weights[start:]
            n_events = run_sparse_models(events, state, tuple(map(float, values)), outputs)
            if not n_events:
                return scores.transpose(2, 0, 1)
            start += n_events
            batch.restart_indices.setdefault(SPARSE_VIEW, []).append(start)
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
        counts[:, :n_classes] = learner.smoothing + learner.background_share * prior.background[:, None]
        counts[:, n_classes:] = learner.smoothing + learner.source_share * prior.class_counts.T
        weights = self.table[:, first_weight:n_fields].reshape(n_features, n_outputs, -1)
        weights[:, :, TARGET_VARIANCE] = 1
        weights[:, :, TRANSFER_VARIANCE] = (1 + learner.target_relevance_gain * prior.relevance[:, None]) ** 2
        weights[:, :, FIRST_SOURCE:] = prior.models
        self.class_totals = 1 + counts[prior.frequencies[0] > 0].sum(axis=0, dtype=np.float64).reshape(2, n_classes)
        self.source_means = learner.source_weight * prior.shares
        self.source_variances = np.full(n_sources, learner.source_weight_variance, float)
