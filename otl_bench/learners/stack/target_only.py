"""The stack without sources, which must choose the treatment of each column from the stream itself."""

from collections.abc import Callable

import numpy as np

from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.ensemble import NoApplicableLearnerError, Stack
from otl_bench.learners.stack.layout import FeatureLayout, choose_layout

_CHOICE_COUNTS = [2**exponent for exponent in range(9)]  # of labelled rows


class TargetOnlyStack:
    """Chooses the layout after 1, 2, 4, ..., 256 labelled rows. Each time, a new stack replays those rows."""

    accepts_unlabeled = True

    def __init__(self, create_stack: Callable[[FeatureLayout], Stack], n_classes: int) -> None:
        self.create_stack = create_stack
        self.n_outputs = count_outputs(n_classes)
        self.stack: Stack | None = None
        self.matrices: list[Matrix] = []
        self.labels = np.empty(0, np.intp)

    def run(self, rows: Rows, labels: Array) -> Array:
        n_earlier = len(self.labels)
        labeled = np.flatnonzero(labels >= 0)[: _CHOICE_COUNTS[-1] - n_earlier]
        if not len(labeled):
            return self._run_stack(rows, labels)
        self.matrices.append(rows[labeled].copy_matrix())
        self.labels = np.append(self.labels, labels[labeled])
        counts = [count for count in _CHOICE_COUNTS if n_earlier < count <= len(self.labels)]
        stops = [labeled[count - n_earlier - 1] + 1 for count in counts] + [len(rows)]
        logits = [self._run_stack(rows[: stops[0]], labels[: stops[0]])]
        for count, start, stop in zip(counts, stops, stops[1:], strict=False):
            self.matrices = [stack_rows(self.matrices)]
            seen = Rows(self.matrices[0], np.arange(count), feature_types=rows.feature_types)
            layout = choose_layout([Source("target", seen, self.labels[:count], np.ones(count), None)])
            # A delayed label must be in the same call as its prediction, so that stream is replayed from its start.
            if self.stack and not self.stack.views and not len(layout.dense_columns) and labels.min() >= 0:
                logits.append(self._run_stack(rows[start:stop], labels[start:stop]))
            else:
                self._replace_stack(layout, is_final=count == _CHOICE_COUNTS[-1])
                self._run_stack(seen[:n_earlier], self.labels[:n_earlier])
                logits.append(self._run_stack(rows[:stop], labels[:stop])[start:])
        if len(self.labels) == _CHOICE_COUNTS[-1]:
            self.matrices = []
        return np.concatenate(logits)

    def _run_stack(self, rows: Rows, labels: Array) -> Array:
        return self.stack.run(rows, labels) if self.stack and len(rows) else np.zeros((len(rows), self.n_outputs))

    def _replace_stack(self, layout: FeatureLayout, is_final: bool) -> None:
        try:
            self.stack = self.create_stack(layout)
        except NoApplicableLearnerError:
            if is_final:
                raise
            self.stack = None
