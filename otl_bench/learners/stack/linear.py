"""The linear base learner of the dense views."""

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench.learners.stack.base import Batch, Member, StackContext
from otl_bench.learners.stack.settings import LinearLearner
from otl_bench.learners.stack.source_models import DenseContext
from otl_bench.learners.stack.source_vote import SourceVote


def create_linear_members(learner: LinearLearner, context: StackContext) -> list[Member]:
    members: list[Member] = [_TargetLinearMember(learner, *item) for item in context.dense.items()]
    if context.sources:
        members += [_SourceLinearMember(learner, *item) for item in context.dense.items()]
    return members


class _TargetLinearMember:
    def __init__(self, learner: LinearLearner, view_name: str, context: DenseContext) -> None:
        self.view_name = view_name
        self.score_names = ["embedding linear" if context.is_embedding else "target linear"]
        self.model = context.create_model(learner.target_variance, learner.process_noise)

    def run(self, batch: Batch) -> Array:
        return self.model.run(batch.dense[self.view_name].target_scaled, batch.labels, batch.history.row_weights)[None]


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
