"""An expert that is replaced once, after the first labelled rows of the stream."""

from collections.abc import Callable

import numpy as np

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench.learners.experts import Expert, run_expert


class WarmUp:
    """`expert` predicts until `length` labelled rows have arrived. `create_successor` then gets those rows."""

    accepts_unlabeled = True

    def __init__(self, expert: Expert, length: int, create_successor: Callable[[Rows, Array], Expert]) -> None:
        self.expert = expert
        self.remaining_count = length
        self.create_successor = create_successor
        self.row_blocks: list[Matrix] = []
        self.label_blocks: list[Array] = []

    def run(self, rows: Rows, labels: Array) -> Array:
        if not (self.remaining_count and len(labels)):
            return run_expert(self.expert, rows, labels)
        labeled_indices, stop = find_labeled_prefix(labels, self.remaining_count)
        scores = run_expert(self.expert, rows[:stop], labels[:stop])
        if len(labeled_indices):
            self.row_blocks.append(rows[labeled_indices].copy_matrix())
            self.label_blocks.append(labels[labeled_indices])
            self.remaining_count -= len(labeled_indices)
        if not self.remaining_count:
            warmup_rows = Rows(stack_rows(self.row_blocks), feature_types=rows.feature_types)
            self.expert = self.create_successor(warmup_rows, np.concatenate(self.label_blocks))
            del self.row_blocks, self.label_blocks
            del self.create_successor  # it holds the sources, and a reference cycle through the estimator
        if stop == len(rows):
            return scores
        return np.concatenate([scores, self.run(rows[stop:], labels[stop:])])


def find_labeled_prefix(labels: Array, count: int) -> tuple[Array, int]:
    """Return the indices of the first `count` labelled events, and the end of the shortest prefix that has them.

    With fewer labelled events, the prefix is the whole block.
    """
    indices = np.flatnonzero(mark_labeled(labels))[:count]
    return indices, int(indices[-1]) + 1 if len(indices) == count else len(labels)
