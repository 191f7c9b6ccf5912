"""The regressor's base learners of ordered streams: past labels, and what has changed since the last one."""

import numpy as np

from otl_bench._numeric.kalman import KalmanRegression
from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.base import TABLE_VIEW
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.regression.members import RegressionBatch, create_forest
from otl_bench.learners.stack.source_models import DenseContext
from otl_bench.learners.stack.temporal import FeatureChanges, count_tracked_columns

_CONTEXT_COLUMNS = 4  # that the transition forest gets besides the row and its changes
_MAX_CONTEXT_VALUE = 1e30  # the forest's rows are in single precision


class _Lags(WritableArraysMixin):
    def __init__(self, n_lags: int) -> None:
        self.values = np.full(n_lags, np.nan)  # the oldest first

    def run(self, values: Array, is_labeled: Array) -> Array:
        """Return the values of the labelled events before each event, the latest first, or NaN."""
        n_lags, history = len(self.values), np.append(self.values, values[is_labeled])
        self.values = history[-n_lags:].copy()
        return history[(np.cumsum(is_labeled) - is_labeled)[:, None] + np.arange(n_lags - 1, -1, -1)]


class TemporalMember:
    """The meta-learner fits persistence and seasonality from the lags.

    In a table, one linear model tracks drift. Another, and a forest, predict the step from the last label.
    """

    def __init__(self, table: DenseContext | None, has_sources: bool) -> None:
        self.view_name = ""
        n_lags = settings.LAG_COUNT if table else 2
        self.score_names = ["last label", "second last label", *["older label"] * (n_lags - 2)]
        self.score_names += ["last residual"] * has_sources
        self.labels, self.votes, self.residuals = _Lags(n_lags), _Lags(1), _Lags(1)
        self.has_sources = has_sources
        self.transitions = _Transitions(table, 1 + has_sources) if table else None
        self.score_names += [*["tracking"] * (1 + has_sources), "transition", "transition forest"] * bool(table)

    def run(self, batch: RegressionBatch) -> Array:
        is_labeled = mark_labeled(batch.labels)
        labels, last_votes = self.labels.run(batch.labels, is_labeled), self.votes.run(batch.votes, is_labeled)[:, 0]
        lags = np.nan_to_num(labels.T - batch.means)
        scores = list(lags)
        if self.has_sources:
            scores.append(np.nan_to_num(self.residuals.run(batch.targets[:, -1], is_labeled)[:, 0]))
        if self.transitions:
            context = [batch.votes, batch.votes - last_votes, labels[:, 0], labels[:, 0] - labels[:, 1]]
            scores += self.transitions.run(batch, lags[0], np.nan_to_num(context))
        return np.array(scores)


class _Transitions:
    def __init__(self, table: DenseContext, n_targets: int) -> None:
        self.n_columns = size = count_tracked_columns(table)
        self.changes = FeatureChanges(size)
        variances = np.full(size + 1, settings.TRACKING_VARIANCE)
        self.tracking = KalmanRegression(variances, n_targets, settings.TRACKING_PROCESS_NOISE, size + 1)
        variances = np.full(size + 1, settings.TRANSITION_VARIANCE)  # the last is of a column of zeros, if size is 0
        self.linear = KalmanRegression(variances, 1, settings.TRANSITION_PROCESS_NOISE, size + 1)
        self.forest = create_forest(_CONTEXT_COLUMNS + size + min(table.n_columns, MAX_SELECTED_COLUMNS), "transition")

    def run(self, batch: RegressionBatch, last_labels: Array, context: Array) -> list[Array]:
        dense = batch.dense[TABLE_VIEW]
        changes = self.changes.run(dense.values, batch.labels)[:, 1]
        levels = np.column_stack([dense.target_scaled[:, : self.n_columns], np.ones(len(changes))])
        steps = batch.targets[:, 0] - last_labels
        columns = [
            context.T.clip(-_MAX_CONTEXT_VALUE, _MAX_CONTEXT_VALUE),
            changes,
            dense.values[:, :MAX_SELECTED_COLUMNS],
        ]
        return [
            *self.tracking.run(levels, batch.targets).T,
            last_labels + self.linear.run(np.column_stack([changes, np.zeros(len(changes))]), steps)[:, 0],
            last_labels + self.forest.run(np.ascontiguousarray(np.hstack(columns), np.float32), steps)[0].ravel(),
        ]
