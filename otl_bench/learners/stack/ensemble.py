"""The stack as an expert: views, base learners and the meta-learner in sequence."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.base import (
    EMBEDDING_VIEW,
    SPARSE_VIEW,
    TABLE_VIEW,
    BaseLearner,
    Batch,
    DenseContext,
    Member,
    StackContext,
)
from otl_bench.learners.stack.dense_view import MAX_Z_SCORE, DenseView
from otl_bench.learners.stack.layout import FeatureLayout
from otl_bench.learners.stack.meta import Events, MetaFeature, MetaLearner
from otl_bench.learners.stack.sparse import SparseMember

_BATCH_SIZE = 512  # for two classes; the views and scores of a batch stay in the processor's cache
_ONE_UNLABELED = np.array([UNLABELED])  # repeating it is faster than np.full
_SINGLE_CLASS_LABELS = 24
_MAX_SHIFT = 1.1  # in log odds
_OUTLIER_PRIOR = 0.04  # for the scores of text, which are not calibrated
_MIN_VIEW_SHARE = 0.05  # of the prior variance, so that the meta-learner can correct the sources' choice of view


class NoApplicableLearnerError(ValueError):
    pass


class MetaSettings(NamedTuple):
    process_noises: tuple[float, float]
    ordered_prior: float


def create_stack(
    base_learners: Sequence[BaseLearner],
    settings: MetaSettings,
    n_features: int,
    classes: Array,
    sources: Sequence[Source],
    layout: FeatureLayout,
) -> Stack:
    views = {
        TABLE_VIEW: (layout.dense_columns, layout.min_scales),
        EMBEDDING_VIEW: (layout.embedding_columns, np.ones(len(layout.embedding_columns))),
    }
    dense = {
        name: DenseContext(
            name, DenseView(columns, min_scales, n_features, len(classes), sources), sources, len(classes)
        )
        for name, (columns, min_scales) in views.items()
        if len(columns)
    }
    return Stack(StackContext(sources, n_features, classes, layout, dense), base_learners, settings)


class Stack:
    """Its memory does not grow with the stream."""

    accepts_unlabeled = True

    def __init__(self, context: StackContext, base_learners: Sequence[BaseLearner], settings: MetaSettings) -> None:
        self.views = {name: dense.view for name, dense in context.dense.items()}
        members = [member for learner in base_learners for member in learner.create_members(context)]
        if not members:
            raise NoApplicableLearnerError("StackOTL: none of the base learners in `experts` applies to X's columns")
        members.sort(key=lambda member: (member.features[0].is_temporal, member.features[-1].is_temporal))
        self.view_shares = _compute_view_shares(context, members)
        features = [self._scale_prior(feature, member) for member in members for feature in member.features]
        first_features = accumulate((len(member.features) for member in members), initial=0)
        self.members = list(zip(members, first_features, strict=False))
        outlier_prior = _OUTLIER_PRIOR * (1 - self.view_shares.get(TABLE_VIEW, 0))
        self.meta = MetaLearner(features, context.n_classes, *settings, outlier_prior)
        self.n_outputs = count_outputs(context.n_classes)
        self.n_sources = len(context.sources)
        self.batch_size = max(_BATCH_SIZE // -(-self.n_outputs // 16), 8)
        self.restarts_with_sparse = self.view_shares.get(SPARSE_VIEW, 0) >= 0.25
        self.may_limit_shift = self.n_sources > 0 and self.view_shares.get(TABLE_VIEW, 0) > 0.5
        self.weight_records: list[tuple[int, list[tuple[str, Array, Array]]]] = []  # of the last call that learned

    def run(self, rows: Rows, labels: Array) -> Array:
        n_rows = len(rows.order)
        weight_records: list[tuple[int, list[tuple[str, Array, Array]]]] = []
        if len(labels):
            self.weight_records = weight_records
        else:
            labels = _ONE_UNLABELED.repeat(n_rows)
        lags, max_lag = _find_prediction_lags(rows.order, labels)
        logits = np.empty((n_rows, self.n_outputs, 1))
        batch_size = max(self.batch_size, max_lag)
        parts = [(rows, labels, lags, logits)]
        if n_rows > batch_size:
            slices = [slice(start, start + batch_size) for start in range(0, n_rows, batch_size)]
            parts = [(rows[part], labels[part], lags[part], logits[part]) for part in slices]
        events = None
        for batch_rows, batch_labels, batch_lags, batch_logits in parts:
            batch = self._score_batch(batch_rows, batch_labels)
            scores, probabilities = batch.scores, np.empty((len(batch_labels), 2, self.meta.n_classes))
            if events and max_lag:
                scores = np.concatenate([events.scores[-max_lag:], scores])
                probabilities = np.concatenate([events.probabilities[-max_lag:], probabilities])
            events = Events(scores, probabilities, batch_lags)
            self._run_meta_learner(batch, events, batch_logits)
            weight_records.append((len(batch_labels), batch.source_weights))
        return logits.reshape(n_rows, -1)

    def get_source_weights(self) -> Array:
        """Return the weight of each source at each event of the last call that learned."""
        parts = [np.empty((0, self.n_sources))]
        for n_rows, records in self.weight_records:
            parts.append(np.zeros((n_rows, self.n_sources)))
            for view_name, weights, loadings in records:
                parts[-1] += self.view_shares[view_name] * weights @ loadings
        return np.concatenate(parts)

    def _score_batch(self, rows: Rows, labels: Array) -> Batch:
        dense = {name: view.transform(rows, labels) for name, view in self.views.items()}
        batch = Batch(rows, labels, dense, np.zeros((len(labels), self.n_outputs, len(self.meta.features))))
        for member, first_feature in self.members:
            member.predict_then_update(batch, first_feature)
        return batch

    def _run_meta_learner(self, batch: Batch, events: Events, logits: Array) -> None:
        earlier_counts = self.meta.class_counts.copy() if self.may_limit_shift else None
        if batch.drift_indices and self.restarts_with_sparse:
            for start, stop in pairwise([0, *batch.drift_indices, len(logits)]):
                if start:
                    self.meta.reset()
                known = slice(len(events.scores) - len(logits) + stop)
                part = Events(events.scores[known], events.probabilities[known], events.lags[start:stop])
                self.meta.combine_scores(part, batch.labels[start:stop], logits[start:stop])
        else:
            self.meta.combine_scores(events, batch.labels, logits)
        if earlier_counts is not None:
            _limit_single_class_shift(batch, earlier_counts, logits[:, :, 0])
            counts = self.meta.class_counts
            self.may_limit_shift = bool(np.count_nonzero(counts) < 2 and counts.sum() < _SINGLE_CLASS_LABELS)

    def _scale_prior(self, feature: MetaFeature, member: Member) -> MetaFeature:
        share = self.view_shares[member.view_name] if member.view_name else 1.0
        return feature._replace(mean=share * feature.mean, variance=max(share, _MIN_VIEW_SHARE) * feature.variance)


def _limit_single_class_shift(batch: Batch, earlier_counts: Array, logits: Array) -> None:
    """While the first labels are all of one class, keep the logits near those of the sources' linear model.

    Such a run can be label shift, or the start of a sorted file. Learning goes on, and counts in full after it.
    """
    dense = batch.dense[TABLE_VIEW]
    arrivals = batch.labels[:, None] == np.arange(len(earlier_counts))
    counts = earlier_counts + arrivals.cumsum(axis=0) - arrivals
    is_limited = (np.count_nonzero(counts, axis=1) == 1) & (counts.sum(axis=1) < _SINGLE_CLASS_LABELS)
    is_limited &= np.count_nonzero(abs(dense.source_scaled) >= MAX_Z_SCORE, axis=1) < 3  # in that model's range
    anchors = dense.source_logits[is_limited, :, -1]
    shifts = logits[is_limited] - anchors
    sizes = abs(shifts) if logits.shape[1] == 1 else np.ptp(shifts, axis=1, keepdims=True)
    logits[is_limited] = anchors + shifts * _MAX_SHIFT / np.maximum(sizes, _MAX_SHIFT)


def _compute_view_shares(context: StackContext, members: Sequence[Member]) -> dict[str, float]:
    """Divide the prior weight among the views, by the skill that a linear model has with each on the sources."""
    merits = {}
    for member in members:
        if isinstance(member, SparseMember):
            merits[SPARSE_VIEW] = max(context.layout.sparse_share, 1e-3) * max(member.prior.skill, 0.05) ** 2
        elif member.view_name:
            merits[member.view_name] = max(context.dense[member.view_name].skill, 0.05) ** 2
    return {name: merit / sum(merits.values()) for name, merit in merits.items()}


def _find_prediction_lags(order: Array, labels: Array) -> tuple[Array, int]:
    """Return how many events earlier the row of each delayed label was predicted (else 0), and the maximum.

    The meta-learner must learn from the scores given at that time: a rescored row would overrate the last label.
    """
    lags = np.zeros(len(order), np.intp)
    if len(order) > 1 and labels.min() < 0 <= labels.max():
        events = np.argsort(order, kind="stable")
        earlier, later = events[:-1], events[1:]
        is_linked = (order[earlier] == order[later]) & (labels[earlier] < 0) & (labels[later] >= 0)
        lags[later[is_linked]] = (later - earlier)[is_linked]
        return lags, int(lags.max())
    return lags, 0
