"""The stack without sources, which must choose the treatment of each column from the stream itself."""

import numpy as np

from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.ensemble import NoApplicableLearnerError, Stack, StackSettings
from otl_bench.learners.stack.layout import choose_layout, is_layout_declared
from otl_bench.learners.warmup import find_labeled_prefix

_LAST_CHOICE_COUNT = 256


class TargetOnlyStack:
    """Chooses the layout after 1, 4, 16, 64 and 256 labels. Each time, new base learners replay those rows."""

    accepts_unlabeled = True

    def __init__(self, settings: StackSettings) -> None:
        self.settings = settings
        self.stack: Stack | None = None
        self.matrices: list[Matrix] = []
        self.labels = np.empty(0, np.intp)
        self.next_choice_count = 1  # 0 once the layout is final

    def run(self, rows: Rows, labels: Array, is_immediate: bool = False) -> Array:
        if not (self.next_choice_count and len(labels)):
            return self._run_stack(rows, labels, is_immediate)
        labeled_indices, stop = find_labeled_prefix(labels, self.next_choice_count - len(self.labels))
        logits = self._run_stack(rows[:stop], labels[:stop], is_immediate)
        if len(labeled_indices):
            self.matrices.append(rows[labeled_indices].copy_matrix())
            self.labels = np.append(self.labels, labels[labeled_indices])
        if len(self.labels) == self.next_choice_count:
            self._replace_stack(Rows(stack_rows(self.matrices), feature_types=rows.feature_types))
        if stop == len(rows):
            return logits
        return np.concatenate([logits, self.run(rows[stop:], labels[stop:], is_immediate)])

    def _run_stack(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        if self.stack is None:
            return np.zeros((len(rows), count_outputs(len(self.settings.classes))))
        return self.stack.run(rows, labels, is_immediate)

    def _replace_stack(self, rows: Rows) -> None:
        is_final = len(rows) == _LAST_CHOICE_COUNT or is_layout_declared(rows)
        self.next_choice_count = 0 if is_final else 4 * len(rows)
        layout = choose_layout([Source("target", rows, self.labels, np.ones(len(rows)), None)])
        previous = self.stack
        try:
            self.stack = Stack(self.settings, [], rows, layout)
        except NoApplicableLearnerError:
            if is_final:
                raise
            return
        self.stack.run(rows, self.labels, is_immediate=True)
        if previous and previous.get_score_names() == self.stack.get_score_names():
            # The replay knows nothing of late labels, so the meta-learner continues where it can.
            self.stack.meta, self.stack.pending = previous.meta, previous.pending
        if is_final:
            self.matrices = []
