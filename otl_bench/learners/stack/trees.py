"""The tree base learner: boosted trees on the sources, and a forest that keeps growing on the target."""

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.cache import import_untimed
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.base import TABLE_VIEW, Batch, Member, StackContext
from otl_bench.learners.stack.boosted_trees import BoostedTrees
from otl_bench.learners.stack.drift import DriftDetector
from otl_bench.learners.stack.forest import Forest
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.settings import BOOSTING_OPTIONS, FULL_VARIANCE_ROWS, MIN_REBUILD_ROWS, TreeLearner
from otl_bench.learners.stack.source_models import DenseContext, multiply_rows


def create_tree_members(learner: TreeLearner, context: StackContext) -> list[Member]:
    table = context.dense.get(TABLE_VIEW)
    if table is None:
        return []
    forest = _ForestMember(learner, table)
    return [forest, _BoostedMember(learner, table)] if table.sources else [forest]


class _BoostedMember:
    """The trees correct half the logits of a logistic regression, which extrapolates better than they do."""

    def __init__(self, learner: TreeLearner, context: DenseContext) -> None:
        assert context.sources
        self.view_name = TABLE_VIEW
        self.score_names = ["source linear", "source trees"]
        X, labels = context.sources.pooled_rows, context.sources.pooled_labels
        variance = context.scale_variance(min(len(labels) / FULL_VARIANCE_ROWS, 1))
        self.linear_weights = _fit_logistic_regression(X, labels, context.n_classes, variance)
        offsets = multiply_rows(X, self.linear_weights) / 2
        self.trees = BoostedTrees(
            X[:, :-1][:, :MAX_SELECTED_COLUMNS],
            labels,
            offsets,
            learner.n_source_rounds,
            context.n_classes,
            BOOSTING_OPTIONS,
        )

    def run(self, batch: Batch) -> Array:
        X = batch.dense[TABLE_VIEW].source_scaled
        logits = multiply_rows(X, self.linear_weights)
        return np.array([logits, self.trees.add_scores(X, logits / 2)])


def _fit_logistic_regression(X: Array, labels: Array, n_classes: int, variance: float) -> Array:
    """Return the batch optimum, since one online pass underfits rare classes. The last column of `X` is a constant."""
    weights = np.zeros((n_classes, X.shape[1]))
    weights[:, -1] = -np.log(len(labels) + 1)  # for a class that no source has
    classes = np.unique(labels)
    weights[classes] = 0
    if len(classes) > 1:
        model = import_untimed("sklearn.linear_model").LogisticRegression(alpha=1 / variance, max_iter=1000)
        model.fit(X[:, :-1], labels)
        weights[classes[-len(model.coef_) :]] = np.column_stack([model.coef_, model.intercept_])
    return np.diff(weights, axis=0) if n_classes == 2 else weights


class _ForestMember:
    def __init__(self, learner: TreeLearner, context: DenseContext) -> None:
        self.view_name = TABLE_VIEW
        self.score_names = ["forest"]
        self.forest = GrowingForest(learner, min(context.n_columns, MAX_SELECTED_COLUMNS), context.n_classes)

    def run(self, batch: Batch) -> Array:
        X = np.ascontiguousarray(batch.dense[TABLE_VIEW].values[:, :MAX_SELECTED_COLUMNS])
        logits, restart_indices = self.forest.run(X, batch.labels)
        if restart_indices:
            batch.restart_indices.setdefault(TABLE_VIEW, []).extend(restart_indices)
        return logits.transpose(1, 0, 2)


class GrowingForest:
    """The upper splits of a tree were chosen on few rows, so all trees are rebuilt as the rows grow by `growth`."""

    def __init__(
        self, learner: TreeLearner, n_columns: int, n_classes: int, growth: float = 0.5, leaf_size: int = 1
    ) -> None:
        self.growth, self.leaf_size = growth, leaf_size
        self.n_classes = n_classes
        self.n_trees, self.n_candidates, self.window_size = learner.n_trees, learner.n_candidates, learner.window_size
        self.detector = DriftDetector(n_classes)
        self._build_forest(np.empty((0, n_columns)), np.empty(0, np.intp))

    def run(self, X: Array, labels: Array) -> tuple[Array, list[int]]:
        """Return the scores, of shape (events, 1, outputs), and the first event after each drift of the classes."""
        scores = np.empty((len(X), 1, count_outputs(self.n_classes)))
        start, restart_indices = 0, []
        while start < len(X):
            forest = self.forest
            n_events, has_drift = forest.run(X[start:], labels[start:], self.detector, scores[start:])
            start += n_events
            if has_drift:
                restart_indices.append(start)
            if has_drift or forest.row_count == len(forest.labels):
                n_kept = MIN_REBUILD_ROWS * self.n_classes if has_drift else self.window_size
                kept = slice(max(forest.row_count - n_kept, 0), forest.row_count)
                self._build_forest(forest.rows[kept], forest.labels[kept])
        return scores, restart_indices

    def _build_forest(self, X: Array, labels: Array) -> None:
        samples = [np.arange(len(labels))] * self.n_trees
        capacity = len(labels) + max(int(self.growth * len(labels)), MIN_REBUILD_ROWS)
        self.forest = Forest(
            X, labels, samples, capacity, self.n_classes, self.n_candidates, len(labels), self.leaf_size
        )
