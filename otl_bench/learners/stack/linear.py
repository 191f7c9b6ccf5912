"""The linear base learner of the dense views."""

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench.learners.stack.base import EMBEDDING_VIEW, Batch, Member, StackContext
from otl_bench.learners.stack.settings import LinearLearner
from otl_bench.learners.stack.source_models import DenseContext
from otl_bench.learners.stack.source_vote import SourceVote

_MAX_POOLED_ROWS = 8192


def create_linear_members(learner: LinearLearner, context: StackContext) -> list[Member]:
    members: list[Member] = [_TargetLinearMember(learner, *item) for item in context.dense.items()]
    if context.sources:
        members += [_SourceLinearMember(learner, *item) for item in context.dense.items()]
        if EMBEDDING_VIEW in context.dense:
            members.append(_PooledLinearMember(learner, context.dense[EMBEDDING_VIEW]))
    return members


class _TargetLinearMember:
    def __init__(self, learner: LinearLearner, view_name: str, context: DenseContext) -> None:
        self.view_name = view_name
        self.score_names = ["embedding linear" if context.is_embedding else "target linear"]
        self.model = context.create_model(learner.target_variance, learner.process_noise)

    def run(self, batch: Batch) -> Array:
        return self.model.run(batch.dense[self.view_name].target_scaled, batch.labels, batch.history.row_weights)[None]


class _PooledLinearMember:
    """It learns the pooled sources first, and keeps their covariance, so the target corrects what they left open."""

    def __init__(self, learner: LinearLearner, context: DenseContext) -> None:
        assert context.sources
        self.view_name = EMBEDDING_VIEW
        self.score_names = ["pooled linear"]
        self.model = context.create_model(learner.target_variance, learner.process_noise)
        labels = context.sources.pooled_labels[-_MAX_POOLED_ROWS:]
        self.model.run(context.sources.pooled_rows[-_MAX_POOLED_ROWS:], labels, np.ones(len(labels)))

    def run(self, batch: Batch) -> Array:
        return self.model.run(batch.dense[EMBEDDING_VIEW].source_scaled, batch.labels, batch.history.row_weights)[None]


class _SourceLinearMember:
    def __init__(self, learner: LinearLearner, view_name: str, context: DenseContext) -> None:
        assert context.sources
        self.view_name = view_name
        self.score_names = ["source vote", "residual linear"]
        self.vote = SourceVote(context.sources)
        self.residual_model = context.create_model(learner.residual_variance, learner.process_noise)

    def run(self, batch: Batch) -> Array:
        dense, row_weights = batch.dense[self.view_name], batch.history.row_weights
        vote, batch.source_weights[self.view_name] = self.vote.run(dense, batch.labels, row_weights)
        residual = self.residual_model.run(dense.target_scaled, batch.labels, row_weights, vote)
        return np.array([vote, residual])
