"""Stacks that are rebuilt early in the stream. Without sources, only its rows show how to treat each column."""

from typing import Any

import numpy as np

from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.ensemble import NoApplicableLearnerError, Stack, StackSettings
from otl_bench.learners.stack.layout import FeatureLayout, choose_layout, is_layout_declared
from otl_bench.learners.warmup import find_labeled_prefix

_LAST_CHOICE_COUNT = 256


class ReplayingStack:
    """Calls `_replace_stack` after 1, 4, 16, ... labels, until that returns true. A new stack replays those rows."""

    accepts_unlabeled = True

    def __init__(self, stack: Any) -> None:
        self.stack = stack
        self.matrices: list[Matrix] = []
        self.labels = np.empty(0, np.intp)
        self.next_choice_count = 1  # 0 once the stack is final

    def run(self, rows: Rows, labels: Array, is_immediate: bool = False) -> Array:
        parts = []
        while self.next_choice_count and len(labels):
            labeled_indices, stop = find_labeled_prefix(labels, self.next_choice_count - len(self.labels))
            parts.append(self._run_stack(rows[:stop], labels[:stop], is_immediate))
            if len(labeled_indices):
                self._keep_rows(rows[labeled_indices], labels[labeled_indices])
            rows, labels = rows[stop:], labels[stop:]
        if len(rows) or not parts:
            parts.append(self._run_stack(rows, labels, is_immediate))
        return np.concatenate(parts)

    def _keep_rows(self, rows: Rows, labels: Array) -> None:
        self.matrices.append(rows.copy_matrix())
        self.labels = np.append(self.labels, labels)
        if len(self.labels) == self.next_choice_count:
            is_final = self._replace_stack(Rows(stack_rows(self.matrices), feature_types=rows.feature_types))
            self.next_choice_count, self.matrices = (0, []) if is_final else (4 * len(self.labels), self.matrices)

    def _run_stack(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        raise NotImplementedError

    def _replace_stack(self, rows: Rows) -> bool:
        raise NotImplementedError

    def _choose_layout(self, rows: Rows, labels: Array) -> tuple[FeatureLayout, bool]:
        """Also return whether it is final."""
        layout = choose_layout([Source("target", rows, labels, np.ones(len(rows)), None)])
        return layout, len(rows) == _LAST_CHOICE_COUNT or is_layout_declared(rows)

    def _continue_meta_learner(self, previous: Any) -> None:
        """The replay knows nothing of late labels, so the meta-learner continues where it can."""
        if previous and previous.get_score_names() == self.stack.get_score_names():
            self.stack.meta, self.stack.pending = previous.meta, previous.pending


class TargetOnlyStack(ReplayingStack):
    """The classifier without sources."""

    def __init__(self, settings: StackSettings) -> None:
        super().__init__(None)
        self.settings = settings

    def _run_stack(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        if self.stack is None:
            return np.zeros((len(rows), count_outputs(len(self.settings.classes))))
        return self.stack.run(rows, labels, is_immediate)

    def _replace_stack(self, rows: Rows) -> bool:
        layout, is_final = self._choose_layout(rows, self.labels)
        previous = self.stack
        try:
            self.stack = Stack(self.settings, [], rows, layout)
        except NoApplicableLearnerError:
            if is_final:
                raise
            return False
        self.stack.run(rows, self.labels, is_immediate=True)
        self._continue_meta_learner(previous)
        return is_final
