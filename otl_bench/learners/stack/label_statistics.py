"""What the labels alone say at each event: the sample size, the last label, and how much a row counts."""

from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.settings import MIN_ROW_WEIGHT, RUN_LENGTH_FACTOR, SINGLE_CLASS_WEIGHT


class LabelHistory(NamedTuple):
    """One item for each event."""

    balanced_sizes: Array  # about the number of earlier labels if two classes are balanced, and small if all are equal
    row_weights: Array  # below 1 in an unusually long run of one class, whose rows are no independent evidence


class LabelStatistics(WritableArraysMixin):
    def __init__(self, source_class_counts: Array) -> None:
        source_frequencies = (source_class_counts + 1) / (source_class_counts + 1).sum()
        self.prior_run_lengths = 1 / (1 - source_frequencies)  # those of independent rows
        self.class_counts = np.zeros(len(source_class_counts))
        self.run_counts = np.zeros(len(source_class_counts))  # of each class's completed runs
        self.last_label = UNLABELED
        self.run_length = 0  # of that label

    def run(self, labels: Array) -> LabelHistory:
        history = LabelHistory(np.empty(len(labels)), np.ones(len(labels)))
        state = self.prior_run_lengths, self.class_counts, self.run_counts, self.last_label, self.run_length
        self.last_label, self.run_length = _describe_labels(labels, *state, *history)
        return history


@compile_allocation_free
def _describe_labels(
    labels: Array,
    prior_run_lengths: Array,
    class_counts: Array,
    run_counts: Array,
    last_label: int,
    run_length: int,
    balanced_sizes: Array,
    row_weights: Array,
) -> tuple[int, int]:
    for t, label in enumerate(labels):
        label_count = square_sum = 0.0
        for count in class_counts:
            label_count += count
            square_sum += count * count
        balanced_sizes[t] = 2 * (label_count - square_sum / max(label_count, 1.0)) + SINGLE_CLASS_WEIGHT * label_count
        if label < 0:
            continue
        if last_label >= 0 and label != last_label:
            run_counts[last_label] += 1
            run_length = 0
        usual_length = (class_counts[label] - run_length + prior_run_lengths[label]) / (run_counts[label] + 1)
        row_weights[t] = max(1 / (1 + (run_length / (RUN_LENGTH_FACTOR * usual_length)) ** 2), MIN_ROW_WEIGHT)
        class_counts[label] += 1
        last_label, run_length = label, run_length + 1
    return last_label, run_length
