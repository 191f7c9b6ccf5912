"""The regressor's stack as an expert: the sources' vote, the base learners and the meta-learner in sequence."""

from collections.abc import Sequence

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.label_scaling import LabelMoments, RunningMoments
from otl_bench.learners.pending import PendingScores
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.base import SPARSE_VIEW, TABLE_VIEW
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.ensemble import BATCH_SIZE, create_context
from otl_bench.learners.stack.layout import FeatureLayout
from otl_bench.learners.stack.meta import MODEL_COUNT
from otl_bench.learners.stack.priors import compute_view_shares, scale_prior
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.regression.members import DenseMember, RegressionBatch, SparseMember
from otl_bench.learners.stack.regression.meta import FIELD_COUNT, RegressionMetaLearner
from otl_bench.learners.stack.regression.sources import DenseScorer, SourceScorer
from otl_bench.learners.stack.regression.sparse import SparseScorer, SparseView
from otl_bench.learners.stack.regression.temporal import TemporalMember
from otl_bench.learners.stack.regression.vote import MIN_CALIBRATION_LABELS, CalibratedVote
from otl_bench.learners.stack.settings import MIN_SKILL, TreeLearner


class RegressionStack:
    """The labels are the sources' z-scores or, without sources, in any unit. The size of its state is bounded."""

    accepts_unlabeled = True

    def __init__(self, sources: Sequence[Source], rows: Rows, layout: FeatureLayout) -> None:
        context = create_context(TreeLearner(), np.empty(0), sources, rows, layout)
        target_names = ["target", "residual"] if sources else ["target"]
        self.views = {name: dense.view for name, dense in context.dense.items()}
        self.members: list[DenseMember | SparseMember | TemporalMember] = [
            DenseMember(name, dense, target_names) for name, dense in reversed(context.dense.items())
        ]
        self.scorers: dict[str, SourceScorer] = {
            name: DenseScorer(dense, sources) for name, dense in context.dense.items() if sources
        }
        if layout.sparse_mask is not None:
            sparse_view = SparseView(layout.sparse_mask, sources)
            self.members.append(SparseMember(sparse_view, rows.n_features, target_names))
            context.skills[SPARSE_VIEW] = 0.0
            if sources:
                scorer = self.scorers[SPARSE_VIEW] = SparseScorer(sparse_view, sources)
                context.skills[SPARSE_VIEW] = float(scorer.pooled_shares @ scorer.skills[0])
        view_shares = compute_view_shares([member.view_name for member in self.members], context)
        self.members.append(TemporalMember(context.dense.get(TABLE_VIEW), bool(sources)))
        self.moments = RunningMoments()
        if sources:
            self._create_vote(view_shares)
        priors = [
            scale_prior(settings.PRIORS[name], view_shares.get(view_name, 1.0), bool(sources))
            for name, view_name in self.get_score_names()
        ]
        self.score_order = np.argsort([prior.first_model for prior in priors], kind="stable")
        self.meta = RegressionMetaLearner([priors[index] for index in self.score_order])
        self.pending = PendingScores(1, len(priors) + FIELD_COUNT + MODEL_COUNT, np.float64)

    def get_score_names(self) -> list[tuple[str, str]]:
        """Return the name of each score and that of its view."""
        names = [("source vote", "")] * bool(self.scorers) + [
            ("pooled model", name) for name, scorer in self.scorers.items() for _ in range(scorer.n_pooled)
        ]
        return names + [(name, member.view_name) for member in self.members for name in member.score_names]

    def run(self, rows: Rows, labels: Array, is_immediate: bool = False) -> Array:
        """Return for each event the prediction, its error's relative size, and the sources' weights."""
        batches = [slice(start, start + BATCH_SIZE) for start in range(0, len(rows), BATCH_SIZE)]
        return np.concatenate([self._run_batch(rows[batch], labels[batch], is_immediate) for batch in batches])

    def _create_vote(self, view_shares: dict[str, float]) -> None:
        priors, attributions, is_pooled = [], [], []
        for name, scorer in self.scorers.items():
            n_kinds, n_sources = scorer.skills.shape
            skills = scorer.skills * (scorer.pooled_shares > 0)  # none for a source that contradicts the others
            own_priors = np.maximum(skills.ravel(), MIN_SKILL) ** 2 / skills.size
            priors.append(
                view_shares[name]
                * np.append(np.full(scorer.n_pooled, settings.POOLED_PRIOR / scorer.n_pooled), own_priors)
            )
            is_pooled.append(np.arange(len(priors[-1])) < scorer.n_pooled)
            attributions += [np.tile(scorer.pooled_shares, (scorer.n_pooled, 1)), *[np.eye(n_sources)] * n_kinds]
        self.pooled_indices = np.flatnonzero(np.concatenate(is_pooled))
        self.attributions = np.concatenate(attributions)  # of each model's weight to the sources
        self.vote = CalibratedVote(np.concatenate(priors))
        self.initial_source_weights = (self.vote.priors / self.vote.priors.sum())[None] @ self.attributions

    def _run_batch(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        moments = self.moments.run(labels)
        dense = {name: view.transform(rows, labels) for name, view in self.views.items()}
        counts, means = moments.counts[:-1], np.nan_to_num(moments.means[:-1])
        deviations = (moments.labels - means) * (counts > 0)
        batch = RegressionBatch(rows, moments.labels, means, means, deviations[:, None], dense, np.ones(len(rows)))
        source_scores, source_weights = np.empty((0, len(rows))), np.empty((len(rows), 0))
        if self.scorers:
            source_scores, source_weights = self._run_vote(batch, moments, dense)
        scores = np.concatenate([source_scores, *(member.run(batch) for member in self.members)])[self.score_order]
        fields = [means, counts, batch.error_scales, *[means] * MODEL_COUNT]
        records = np.ascontiguousarray(np.concatenate([scores, fields]).T)
        slots = self.pending.assign_slots(rows, labels, is_immediate)
        outputs = self.meta.run(records, moments.labels, slots, self.pending.scores)
        self.pending.release_memory()
        return np.hstack([outputs, source_weights])

    def _run_vote(
        self, batch: RegressionBatch, moments: LabelMoments, dense: dict[str, DenseBatch]
    ) -> tuple[Array, Array]:
        """Complete `batch`. Return the scores of the vote and of the pooled models, and the sources' weights."""
        predictions = [scorer.score(batch.rows, dense.get(name)) for name, scorer in self.scorers.items()]
        votes = self.vote.run(np.hstack(predictions), moments)
        counts = moments.counts[:-1]
        # A residual counts from the vote after its own label, whose intercept has moved by 1 / (count + 1) of it.
        residuals = (batch.labels - votes.predictions) * (counts > MIN_CALIBRATION_LABELS) * counts / (counts + 1)
        batch.votes, batch.targets = votes.predictions, np.column_stack([batch.targets, residuals])
        scores = np.vstack([votes.predictions, votes.model_predictions[:, self.pooled_indices].T]) - batch.means
        return scores, votes.model_weights @ self.attributions
