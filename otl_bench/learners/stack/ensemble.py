"""The stack as an expert: views, base learners and the meta-learner in sequence."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.pending import PendingScores
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.base import EMBEDDING_VIEW, TABLE_VIEW, Batch, StackContext
from otl_bench.learners.stack.dense_view import DenseView
from otl_bench.learners.stack.experts import create_members
from otl_bench.learners.stack.label_statistics import LabelStatistics
from otl_bench.learners.stack.layout import FeatureLayout
from otl_bench.learners.stack.meta import MODEL_COUNT, MetaLearner
from otl_bench.learners.stack.priors import choose_prior, compute_view_shares
from otl_bench.learners.stack.score_scaler import ScoreScaler
from otl_bench.learners.stack.settings import BaseLearner, TreeLearner
from otl_bench.learners.stack.source_models import DenseContext

BATCH_SIZE = 512  # for up to 16 classes; the views and scores of a batch stay in the processor's cache
_CALIBRATION_ROWS = 256  # of all sources, on which the scale of each score is first estimated


class NoApplicableLearnerError(ValueError):
    pass


class StackSettings(NamedTuple):
    base_learners: Sequence[BaseLearner]
    process_noise: float
    ordered_process_noise: float
    ordered_prior: float
    classes: Array


class Stack:
    """Its state is named arrays and numbers, whose size is bounded for any stream."""

    accepts_unlabeled = True

    def __init__(self, settings: StackSettings, sources: Sequence[Source], rows: Rows, layout: FeatureLayout) -> None:
        """`rows` gives the number and the types of the columns."""
        trees = next((learner for learner in settings.base_learners if isinstance(learner, TreeLearner)), None)
        context = create_context(trees, settings.classes, sources, rows, layout)
        self.n_outputs, self.n_sources = count_outputs(context.n_classes), len(sources)
        self.views = {name: dense.view for name, dense in context.dense.items()}
        self.members = [member for learner in settings.base_learners for member in create_members(learner, context)]
        if not self.members:
            raise NoApplicableLearnerError("StackOTL: none of the base learners in `experts` applies to X's columns")
        source_labels = np.concatenate([np.empty(0, np.intp), *(source.labels for source in sources)])
        self.label_statistics = LabelStatistics(np.bincount(source_labels, minlength=context.n_classes))
        self.view_shares = compute_view_shares([member.view_name for member in self.members], context)
        priors = [choose_prior(*score, self.view_shares, context) for score in self.get_score_names()]
        self.score_order = np.argsort([prior.first_model for prior in priors], kind="stable")
        priors = [priors[index] for index in self.score_order]
        self.meta = MetaLearner(priors, settings.process_noise, settings.ordered_process_noise, settings.ordered_prior)
        self.pending = PendingScores(self.n_outputs, len(priors) + MODEL_COUNT)
        samples = [source.rows[: _CALIBRATION_ROWS // len(sources)] for source in sources] or [rows[:1]]
        batches, sample_scores = zip(*(self._score_batch(x, np.full(len(x), UNLABELED)) for x in samples), strict=True)
        self.scaler = ScoreScaler(priors, np.concatenate(sample_scores))
        self.source_weights = self._combine_source_weights(batches[0])[:1]

    def get_score_names(self) -> list[tuple[str, str]]:
        """Return the name of each score and that of its view."""
        return [(name, member.view_name) for member in self.members for name in member.score_names]

    def run(self, rows: Rows, labels: Array, is_immediate: bool = False) -> Array:
        """With `is_immediate`, each labelled row is also predicted, so no earlier prediction of it counts."""
        batch_size = max(BATCH_SIZE // -(-self.n_outputs // 16), 8)
        all_labels = labels if len(labels) else np.full(len(rows), UNLABELED)
        logits, source_weights = [], []
        for start in range(0, len(rows), batch_size):
            batch, scores = self._score_batch(rows[start : start + batch_size], all_labels[start : start + batch_size])
            logits += self._combine_scores(batch, scores, is_immediate)
            if len(labels):
                source_weights.append(self._combine_source_weights(batch))
        if source_weights:
            self.source_weights = np.concatenate(source_weights)
        return np.concatenate(logits)

    def _score_batch(self, rows: Rows, labels: Array) -> tuple[Batch, Array]:
        """Run the base learners. The scores are (events, outputs, scores), with room for the meta-learner's logits."""
        dense = {name: view.transform(rows, labels) for name, view in self.views.items()}
        batch = Batch(rows, labels, self.label_statistics.run(labels), dense)
        member_scores = np.concatenate([member.run(batch) for member in self.members], dtype=np.float32)
        scores = np.zeros((len(labels), self.n_outputs, len(member_scores) + MODEL_COUNT), np.float32)
        scores[:, :, :-MODEL_COUNT] = member_scores[self.score_order].transpose(1, 2, 0)
        return batch, scores

    def _combine_scores(self, batch: Batch, scores: Array, is_immediate: bool) -> list[Array]:
        """Return the logits in parts. The meta-learner restarts whenever the view with the largest share does."""
        self.scaler.scale_scores(scores, batch.labels, batch.history.balanced_sizes)
        main_view = max(self.view_shares, key=self.view_shares.__getitem__, default="")
        logits = []
        for start, stop in pairwise([0, *batch.restart_indices.get(main_view, []), len(scores)]):
            if start:
                self.meta.reset_weights()
            labels, row_weights = batch.labels[start:stop], batch.history.row_weights[start:stop]
            slots = self.pending.assign_slots(batch.rows[start:stop], labels, is_immediate)
            logits.append(self.meta.run(scores[start:stop], labels, row_weights, slots, self.pending.scores))
        self.pending.release_memory()
        return logits

    def _combine_source_weights(self, batch: Batch) -> Array:
        weighted = (self.view_shares[name] * weights for name, weights in batch.source_weights.items())
        return sum(weighted, np.zeros((len(batch.labels), self.n_sources)))


def create_context(
    trees: TreeLearner | None, classes: Array, sources: Sequence[Source], rows: Rows, layout: FeatureLayout
) -> StackContext:
    dense = {}
    for name, columns in (TABLE_VIEW, layout.table), (EMBEDDING_VIEW, layout.embedding):
        if len(columns.indices):
            view = DenseView(columns, rows.n_features, sources)
            dense[name] = DenseContext(view, sources, len(classes), name == EMBEDDING_VIEW, trees)
    skills = {name: item.sources.skill if item.sources else 0.0 for name, item in dense.items()}
    return StackContext(sources, rows.n_features, rows.feature_types, classes, layout, dense, skills)
