"""Boosted trees that LightGBM fits and a compiled loop evaluates."""

from typing import Any

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.boosting import choose_objective, train_booster

_MAX_CLASSES_AT_FULL_SIZE = 6  # each round adds a tree for each class, so more classes get fewer rounds
_FIXED_OPTIONS = {"use_missing": False, "feature_pre_filter": False}


class BoostedTrees(WritableArraysMixin):
    """LightGBM's trees as flat arrays. Its own `predict` takes longer for one row than all the other base learners."""

    def __init__(
        self, X: Array, labels: Array, offsets: Array, n_rounds: int, n_classes: int, options: dict[str, Any]
    ) -> None:
        """The trees correct `offsets`, which are logits or predictions."""
        n_outputs = offsets.shape[1]
        trees = []
        if np.ptp(X, axis=0).any():
            n_rounds = -(-n_rounds * min(n_outputs, _MAX_CLASSES_AT_FULL_SIZE) // n_outputs)
            parameters = _FIXED_OPTIONS | options | choose_objective(n_classes) | {"num_iterations": n_rounds}
            trees = train_booster(X, labels, parameters, offsets).dump_model()["tree_info"]
        shape = len(trees), 2 * options["num_leaves"] - 1
        self.columns = np.zeros(shape, np.uint16)
        self.left_children = np.zeros(shape, np.uint16)  # 0 in a leaf; the right child is the next node
        self.values = np.zeros(shape)  # the threshold, or a leaf's value
        for tree_index, tree in enumerate(trees):
            nodes = [tree["tree_structure"]]
            for index, node in enumerate(nodes):  # breadth first; the loop extends the list
                self.values[tree_index, index] = node.get("threshold", node.get("leaf_value"))
                if "threshold" in node:
                    self.columns[tree_index, index] = node["split_feature"]
                    self.left_children[tree_index, index] = len(nodes)
                    nodes += [node["left_child"], node["right_child"]]

    def add_scores(self, X: Array, logits: Array) -> Array:
        """Add the trees' values to `logits`, in place."""
        _add_leaf_values(X, self.columns, self.left_children, self.values, logits)
        return logits


@compile_allocation_free
def _add_leaf_values(X: Array, columns: Array, left_children: Array, values: Array, logits: Array) -> None:
    for tree in range(len(values)):
        output = tree % logits.shape[1]
        for t in range(len(X)):
            node = np.uintp(0)
            while left_children[tree, node]:
                node = np.uintp(left_children[tree, node] + (X[t, columns[tree, node]] > values[tree, node]))
            logits[t, output] += values[tree, node]
