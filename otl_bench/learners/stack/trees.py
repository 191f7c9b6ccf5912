"""The boosted-tree base learner: LightGBM on the sources, with two corrections from the target."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.jit import compile_kernel, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.base import TABLE_VIEW, BaseLearner, Batch, StackContext
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.meta import MetaFeature, convert_to_probabilities
from otl_bench.learners.stack.tree_ensemble import TreeEnsemble, add_leaf_values

_LINEAR_SHARE = 0.5  # of the sources' logistic regression, in the logits that boosting starts from
_WARMUP_LABELS = 2.0  # trees extrapolate poorly to a new domain, so the logistic regression precedes any label
_MAX_REFIT_INTERVAL = 16_384
_MAX_ONLINE_TREES = 160  # a leaf has an offset for each class, so all trees would cost the square of the classes


class TreeLearner(BaseLearner):
    """Gradient-boosted trees on the sources. It gives their scores and two corrections of them.

    One is an online Bayesian logistic regression on the leaves that a row reaches. The other is further trees on the
    most recent target rows, which can use columns and splits that the sources lack.

    Parameters
    ----------
    n_source_rounds, n_target_rounds : int
        The numbers of boosting rounds.
    leaf_variance : float
        The prior variance of the online correction.
    first_refit : int
        The target's trees are fitted after this many labels (without sources, half of that), then each time that
        their number quadruples, and at least every 16,384 labels.
    window_size : int
        The number of target rows that are retained.
    """

    name: ClassVar[str] = "trees"
    n_source_rounds: PositiveInt = 80
    n_target_rounds: PositiveInt = 10
    leaf_variance: PositiveFloat = 2.0
    first_refit: PositiveInt = 256
    window_size: PositiveInt = 2048

    def create_members(self, context: StackContext) -> list[_TreeMember]:
        return [_TreeMember(self, context)] if TABLE_VIEW in context.dense else []


class _TreeMember(WritableArraysMixin):
    def __init__(self, learner: TreeLearner, context: StackContext) -> None:
        dense = context.dense[TABLE_VIEW]
        n_classes = context.n_classes
        n_outputs = count_outputs(n_classes)
        n_columns = min(dense.n_columns, MAX_SELECTED_COLUMNS)
        self.view_name = TABLE_VIEW
        self.features = [MetaFeature(0.2, 0.03)]  # the target's trees, then the sources', then their leaves' offsets
        self.source_trees = TreeEnsemble(n_classes, learner.n_source_rounds if context.sources else 0, 12, 0.15)
        if context.sources:
            self.features = [MetaFeature(0.15, 0.015), MetaFeature(0.66, 0.03), MetaFeature(0.28, 0.03, warmup=1)]
            X, labels = dense.source_models.pooled
            linear_logits = X @ dense.source_models.weights[:, :, -1]
            self.source_trees.fit(X[:, :n_columns], labels, _LINEAR_SHARE * linear_logits)
        shape = self.source_trees.values[:_MAX_ONLINE_TREES].shape
        self.leaf_offsets = np.zeros((*shape, n_outputs))
        self.leaf_variances = np.full(shape, learner.leaf_variance / max(shape[0], 1))
        self.target_trees = TreeEnsemble(n_classes, learner.n_target_rounds, 8, 0.25)
        self.window = np.zeros((learner.window_size, n_outputs + n_columns), np.float32)  # the sources' logits first
        self.window_labels = np.zeros(learner.window_size, np.int32)
        first_refit = learner.first_refit if context.sources else -(-learner.first_refit // 2)
        self.counters = np.array([0, first_refit])  # the labels so far, and their number at the next refit

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        dense = batch.dense[TABLE_VIEW]
        source, target = self.source_trees, self.target_trees
        start = 0
        while start := _run_trees(
            start,
            dense.source_scaled,
            dense.target_scaled,
            dense.source_logits,
            batch.labels,
            source.splits,
            source.values,
            self.leaf_offsets,
            self.leaf_variances,
            target.splits,
            target.values,
            self.window,
            self.window_labels,
            self.counters,
            batch.scores,
            first_feature,
        ):
            rows = self.window[: self.counters[0]]
            n_outputs = batch.scores.shape[1]
            target.fit(rows[:, n_outputs:], self.window_labels[: len(rows)], rows[:, :n_outputs])
            self.counters[1] += min(3 * self.counters[0], _MAX_REFIT_INTERVAL)


@compile_vectorized_inline
def _update_leaves(logits: Array, label: int, leaves: Array, offsets: Array, variances: Array, errors: Array) -> None:
    """Take one Laplace step with a diagonal covariance. `logits` has one entry for each class."""
    convert_to_probabilities(logits, 1.0, errors)
    curvature = variance = 0.0
    for k in range(len(logits)):
        curvature += errors[k] * (1 - errors[k]) / 2
        errors[k] = (label == k) - errors[k]
    for tree in range(len(leaves)):
        variance += variances[tree, leaves[tree]]
    damping = 1 / (1 + curvature * variance)
    first_class = len(logits) - offsets.shape[2]
    for tree in range(len(leaves)):
        gain = damping * variances[tree, leaves[tree]]
        for k in range(offsets.shape[2]):
            offsets[tree, leaves[tree], k] += gain * errors[first_class + k]
        variances[tree, leaves[tree]] *= 1 - curvature * gain


@compile_kernel
def _run_trees(
    start: int,
    source_scaled: Array,
    target_scaled: Array,
    source_logits: Array,
    labels: Array,
    source_splits: Array,
    source_values: Array,
    leaf_offsets: Array,
    leaf_variances: Array,
    target_splits: Array,
    target_values: Array,
    window: Array,
    window_labels: Array,
    counters: Array,
    scores: Array,
    feature: int,
) -> int:
    """Score and store the rows from `start` on. Return the index after a row at which a refit is due, or else 0."""
    n_outputs, n_models = source_logits.shape[1:]
    n_classes = max(n_outputs, 2)
    first_class = n_classes - n_outputs  # of two classes, the first has the logit 0
    buffers = np.zeros((4, n_classes))
    tree_logits, corrections = buffers[0, :n_outputs], buffers[1, :n_outputs]
    corrected_logits, errors = buffers[2], buffers[3]
    leaves = np.zeros(len(leaf_offsets), np.uintp)
    no_leaves = leaves[:0]
    for t in range(start, len(labels)):
        for k in range(n_outputs):
            tree_logits[k] = _LINEAR_SHARE * source_logits[t, k, n_models - 1] if n_models else 0.0
            corrections[k] = 0
        add_leaf_values(source_scaled[t], source_splits, source_values, tree_logits, leaves)
        add_leaf_values(target_scaled[t], target_splits, target_values, corrections, no_leaves)
        linear_share = _WARMUP_LABELS / (_WARMUP_LABELS + counters[0])
        for k in range(n_outputs):
            scores[t, k, feature] = corrections[k]
            offset = 0.0
            for tree in range(len(leaves)):
                offset += leaf_offsets[tree, leaves[tree], k]
            corrected_logits[first_class + k] = tree_logits[k] + offset
            if n_models:
                linear_logit = source_logits[t, k, n_models - 1]
                scores[t, k, feature + 1] = tree_logits[k] + linear_share * (linear_logit - tree_logits[k])
                scores[t, k, feature + 2] = offset
        if labels[t] < 0:
            continue
        _update_leaves(corrected_logits, labels[t], leaves, leaf_offsets, leaf_variances, errors)
        slot = counters[0] % len(window)
        window_labels[slot] = labels[t]
        for j in range(window.shape[1]):
            window[slot, j] = tree_logits[j] if j < n_outputs else target_scaled[t, j - n_outputs]
        counters[0] += 1
        if counters[0] == counters[1]:
            return t + 1
    return 0
