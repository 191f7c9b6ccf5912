"""The compiled merges behind a label schedule. In NumPy they take longer than a linear learner's pass."""

from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.primitives import UNLABELED, is_label
from otl_bench._numeric.rows import Array


class Events(NamedTuple):
    """The steps of a stream in time order. An event predicts a row or delivers its label."""

    row_indices: Array
    labels: Array  # `unlabeled` for a prediction


def build_events(labels: Array, arrivals: Array, unlabeled: float = UNLABELED) -> Events:
    """A label that is `unlabeled`, or that arrives after the stream, has no event."""
    events = Events(np.empty(2 * len(labels), np.intp), np.full(2 * len(labels), unlabeled, labels.dtype))
    event_count = _fill_events(labels, arrivals, *events)
    return Events(events.row_indices[:event_count], events.labels[:event_count])


@compile_kernel
def _fill_events(labels: Array, arrivals: Array, row_indices: Array, event_labels: Array) -> int:
    event_count = 0
    pending = 0  # the first row whose label is not due yet
    for row in range(len(labels)):
        row_indices[event_count] = row
        event_count += 1
        while pending <= row and arrivals[pending] <= row + 1:
            if is_label(labels[pending]):
                row_indices[event_count], event_labels[event_count] = pending, labels[pending]
                event_count += 1
            pending += 1
    return event_count


@compile_kernel
def count_earlier_rows(time: Array, due_times: Array) -> Array:
    """Return the number of rows before each of `due_times`, plus 1 if that is all of them. Both are sorted."""
    counts = np.empty(len(due_times), np.intp)
    count = 0
    for index in range(len(due_times)):
        while count < len(time) and time[count] < due_times[index]:
            count += 1
        counts[index] = count + (count == len(time))
    return counts
