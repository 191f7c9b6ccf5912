"""The scores of rows that were predicted, kept until their labels arrive.

A rescored row would overrate whatever was learned in between, above all the last label. A row is recognised by a hash
of its values, so a backtest and any order of `predict` and `partial_fit` calls take the same path.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.primitives import get_entry, get_row_bounds
from otl_bench._numeric.rows import Array, RowArrays, Rows

NO_ORIGIN = -1
_MAX_PENDING_ROWS = 2**17
_MAX_PENDING_VALUES = 2**25


class Match(NamedTuple):
    scores: Array  # those of the events, and then the stored ones that their labels need
    origins: Array  # for each event, the index in `scores` from which its label is learned
    predictions: dict[int, tuple[int, int]]  # by hash, of the rows that stay pending: the label count and the event


class PendingScores:
    """Holds the latest prediction of each distinct row. Beyond `capacity` rows, the oldest are forgotten."""

    def __init__(self, record_size: int) -> None:
        self.capacity = min(_MAX_PENDING_ROWS, _MAX_PENDING_VALUES // record_size + 1)
        self.records: dict[int, tuple[int, Array]] = {}  # by hash: the label count at the time, and the scores
        self.label_count = 0
        self.is_delayed = False  # whether other labels came between the last matched label and its prediction

    def match_labels(self, rows: Rows, labels: Array, scores: Array, is_immediate: bool) -> Match:
        """A label without a prediction has the scores of its own event, or NO_ORIGIN while labels arrive late."""
        match = Match(scores, np.arange(len(labels)), {})
        if is_immediate:
            self.label_count += int(np.count_nonzero(labels >= 0))
            self.is_delayed = False
            return match
        keys = np.empty(len(labels), np.int64)
        _hash_rows(rows.arrays, rows.order, keys)
        stored_scores: list[Array] = []
        for t, (key, label) in enumerate(zip(keys.tolist(), labels.tolist(), strict=True)):
            record, prediction = self.records.pop(key, None), match.predictions.pop(key, None)
            if label < 0:
                match.predictions[key] = self.label_count, t
                continue
            if record:
                prediction = record[0], len(labels) + len(stored_scores)
                stored_scores.append(record[1])
            if prediction:
                self.is_delayed, match.origins[t] = prediction[0] < self.label_count, prediction[1]
            elif self.is_delayed:
                match.origins[t] = NO_ORIGIN
            self.label_count += 1
        return match._replace(scores=np.concatenate([scores, stored_scores])) if stored_scores else match

    def store_scores(self, match: Match) -> None:
        """Call this once the meta-learner has added its logits to the scores."""
        for key, (label_count, index) in match.predictions.items():
            self.records[key] = label_count, match.scores[index].copy()
        for key in list(islice(self.records, max(len(self.records) - self.capacity, 0))):
            self.records.pop(key, None)


@compile_allocation_free
def _hash_rows(X: RowArrays, order: Array, keys: Array) -> None:
    """A zero adds nothing, so a dense row and its sparse form have the same hash."""
    for t in range(len(order)):
        start, stop = get_row_bounds(X, order[t])
        key = np.uint64(0)
        for position in range(start, stop):
            column, value = get_entry(X, order[t], position)
            bits = (np.float64(value).view(np.uint64) + np.uint64(column)) * np.uint64(0x9E3779B97F4A7C15)
            key += (bits ^ bits >> np.uint64(32)) * np.uint64(2 * column + 1) * np.uint64(value != 0)
        keys[t] = key
