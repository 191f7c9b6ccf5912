"""The start of the regressor's stream, whose first labels are too few to reveal an outlier when it arrives."""

import copy

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.label_scaling import MIN_TESTABLE_LABELS, replace_outliers
from otl_bench.learners.stack.regression.ensemble import RegressionStack
from otl_bench.learners.stack.regression.sources import Unit
from otl_bench.learners.stack.replay import ReplayingStack


class RegressionStart(ReplayingStack):
    """Replays the first rows if one of their labels proves to be an outlier or, without sources, to choose the layout.

    Without sources, `unit` is taken from the first labels, so that the stack's numbers are of moderate size.
    """

    def __init__(self, stack: RegressionStack | None, unit: Unit) -> None:
        super().__init__(stack)
        self.initial_stack = copy.deepcopy(stack)
        self.unit = unit
        self.replaced_indices: list[int] = []
        self.source_weights = stack.initial_source_weights if stack else np.empty((0, 0))

    def run(self, rows: Rows, labels: Array, is_immediate: bool = False) -> Array:
        outputs = super().run(rows, labels, is_immediate)
        self.source_weights = outputs[:, 2:]
        return outputs[:, :2]

    def _run_stack(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        if self.stack is None:
            return np.tile([np.nan, 1.0], (len(rows), 1))
        outputs = self.stack.run(rows, (labels - self.unit.mean) / self.unit.deviation, is_immediate)
        outputs[:, 0] = self.unit.mean + self.unit.deviation * outputs[:, 0]
        return outputs

    def _replace_stack(self, rows: Rows) -> bool:
        labels = self.labels.copy()
        labels[:MIN_TESTABLE_LABELS] = replace_outliers(labels[:MIN_TESTABLE_LABELS])
        previous_indices, self.replaced_indices = self.replaced_indices, np.flatnonzero(labels != self.labels).tolist()
        has_same_labels = self.replaced_indices == previous_indices
        previous = self.stack
        is_final = len(rows) >= MIN_TESTABLE_LABELS
        if self.initial_stack is None:
            layout, is_layout_final = self._choose_layout(rows, labels)
            is_final &= is_layout_final
            self.stack = RegressionStack([], rows, layout)
            self.unit = self.unit if previous and has_same_labels else Unit(float(labels[0]), 1.0)
        elif not has_same_labels:
            self.stack = copy.deepcopy(self.initial_stack)
        if self.stack is not previous:
            self._run_stack(rows, labels, is_immediate=True)
            if has_same_labels:
                self._continue_meta_learner(previous)
        if is_final:
            self.initial_stack = None
        return is_final
