"""The scores of rows that were predicted, kept until their labels arrive.

A rescored row would overrate whatever was learned in between, above all the last label. A row is recognised by its
key or else by a hash of its values, so `predict` and `partial_fit` may be called in any order.
"""

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.primitives import get_entry, get_row_bounds, is_label, mark_labeled
from otl_bench._numeric.rows import Array, RowArrays, Rows
from otl_bench._numeric.state import WritableArraysMixin

# In place of a slot: a label is learned from the scores of its own event, or not at all.
OWN_SCORES, NO_SCORES = -1, -2
_MAX_PENDING_ROWS = 2**17
_MAX_PENDING_VALUES = 2**25
_MIN_SLOTS = 8
_BUCKET_COUNT = 16_381  # a prime, so that all bits of a hash count
# `previous` is the number of the last earlier prediction in the same bucket. `label_count` is that at the time.
_ENTRY = np.dtype([("key", np.int64), ("previous", np.int64), ("label_count", np.int64), ("is_pending", np.int64)])


class PendingScores(WritableArraysMixin):
    """Holds the latest prediction of each distinct row, among the last `capacity` predictions.

    Prediction number i is in slot i mod the length of a ring buffer, which doubles as needed.
    """

    def __init__(self, n_outputs: int, n_scores: int, dtype: type = np.float32) -> None:
        max_rows = max(_MAX_PENDING_VALUES // (n_outputs * n_scores), 1)
        self.capacity = min(_MAX_PENDING_ROWS, 2 ** (max_rows.bit_length() - 1))
        self.scores: Array = np.zeros((_MIN_SLOTS, n_outputs, n_scores), dtype)
        self.entries = np.zeros(_MIN_SLOTS, _ENTRY)
        self.latest = np.full(_BUCKET_COUNT, -1)  # the number of each bucket's last prediction
        self.start = self.stop = 0  # the range of the predictions that may be pending
        self.label_count = 0
        self.is_delayed = False  # whether other labels came between the last matched label and its prediction

    def release_memory(self) -> None:
        """Shrink the buffer if no row is pending."""
        if self.start == self.stop and len(self.entries) > _MIN_SLOTS:
            self.entries, self.scores = self.entries[:_MIN_SLOTS].copy(), self.scores[:_MIN_SLOTS].copy()

    def assign_slots(self, rows: Rows, labels: Array, is_immediate: bool) -> Array:
        """Return the slot of `scores` to which each prediction must be written, and from which each label is learned.

        A label without a prediction has OWN_SCORES, or NO_SCORES while labels arrive late.
        """
        if is_immediate:
            self.label_count += int(np.count_nonzero(mark_labeled(labels)))
            self.is_delayed = False
            return np.full(len(labels), OWN_SCORES)
        while len(self.entries) < min(self.stop - self.start + len(labels), self.capacity):
            self.entries, self.scores = np.tile(self.entries, 2), np.tile(self.scores, (2, 1, 1))
        slots = np.empty(len(labels), np.intp)
        state = self.entries, self.latest, self.capacity, self.start, self.stop, self.label_count, self.is_delayed
        self.start, self.stop, self.label_count, self.is_delayed = _assign_slots(
            compute_row_keys(rows), labels, *state, slots
        )
        return slots


def compute_row_keys(rows: Rows) -> Array:
    if rows.keys is not None:
        return rows.keys
    keys = np.empty(len(rows), np.int64)
    _hash_rows(rows.arrays, rows.order, keys)
    return keys


@compile_allocation_free
def _hash_rows(X: RowArrays, order: Array, keys: Array) -> None:
    """A zero adds nothing, so a dense row and its sparse form have the same hash."""
    for t, row in enumerate(order):
        start, stop = get_row_bounds(X, row)
        key = np.uint64(0)
        for position in range(start, stop):
            column, value = get_entry(X, row, position)
            bits = (np.float64(value).view(np.uint64) + np.uint64(column)) * np.uint64(0x9E3779B97F4A7C15)
            key += (bits ^ bits >> np.uint64(32)) * np.uint64(2 * column + 1) * np.uint64(value != 0)
        keys[t] = np.int64(key)


@compile_allocation_free
def _assign_slots(
    keys: Array,
    labels: Array,
    entries: Array,
    latest: Array,
    capacity: int,
    start: int,
    stop: int,
    label_count: int,
    is_delayed: bool,
    slots: Array,
) -> tuple[int, int, int, bool]:
    for t, label in enumerate(labels):
        key = keys[t]
        bucket = key % _BUCKET_COUNT
        number = latest[bucket]
        while number >= start and entries[number % len(entries)].key != key:
            number = entries[number % len(entries)].previous
        slots[t] = NO_SCORES if is_delayed else OWN_SCORES
        match = entries[number % len(entries)]
        if number >= start and match.is_pending:
            match.is_pending = False
            if is_label(label):
                slots[t], is_delayed = number % len(entries), match.label_count < label_count
        if is_label(label):
            label_count += 1
        else:
            is_delayed |= stop - start >= capacity  # a row is forgotten, so its label must not count as immediate
            slots[t] = stop % len(entries)
            entry = entries[slots[t]]
            entry.key, entry.previous, entry.label_count, entry.is_pending = key, latest[bucket], label_count, True
            latest[bucket] = stop
            stop += 1
        while start < stop and (stop - start > capacity or not entries[start % len(entries)].is_pending):
            start += 1
    return start, stop, label_count, is_delayed
