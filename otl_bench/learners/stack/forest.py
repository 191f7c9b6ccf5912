"""Randomized trees that grow row by row.

A split is the best, by Gini impurity or by variance, of a few random candidates. Each lies between two rows with
different labels, as in PERT (Cutler and Zhao, 2001), so it ignores a column's unit and its outliers.
"""

import numpy as np

from otl_bench._numeric.jit import compile_inline, compile_kernel, compile_vectorized_inline
from otl_bench._numeric.primitives import is_label
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.drift import DriftDetector, DriftState, detect_drift
from otl_bench.learners.stack.laplace import write_log_ratios
from otl_bench.learners.stack.settings import AVERAGED_ROWS, VOTING_ROWS
from otl_bench.schema.label_types import get_label_type

_NO_ROW = -1
_SPLIT_SAMPLE_SIZE = 64  # of a node's rows, on which candidates are compared
_NUMERIC_SAMPLE_SIZE = 256  # as many, for numeric labels, whose criterion is vectorised
_REGROWN_ROWS = 256  # of a leaf, the latest ones, when a row of another class splits it

type _State = tuple[Array, Array, tuple[Array, ...], int, int, int, Array]


class Forest(WritableArraysMixin):
    """Trees on up to `capacity` rows. Each tree starts from its own `samples` of the rows of `X`, oldest first.

    Node 0 is a tree's root. The rows of a leaf form a linked list, from the latest. One of up to `leaf_size` rows
    is not split.
    """

    def __init__(
        self,
        X: Array,
        labels: Array,
        samples: list[Array],
        capacity: int,
        n_classes: int,
        n_candidates: int,
        seed: int,
        leaf_size: int = 1,
    ) -> None:
        self.rows = np.zeros((capacity, X.shape[1]), np.float32)
        self.labels = np.zeros(capacity, np.int32 if n_classes else np.float64)
        self.row_count = len(labels)
        self.rows[: len(labels)], self.labels[: len(labels)] = X, labels
        self.n_classes = n_classes
        self.n_candidates = n_candidates
        self.leaf_size = leaf_size
        self.random_state = np.array([seed], np.uint64)
        shape = len(samples), 2 * (max(map(len, samples)) + capacity - len(labels)) + 1
        self.columns = np.full(shape, _NO_ROW, np.int32)  # of each node's split; in a leaf, its latest row
        self.thresholds = np.zeros(shape, np.float32)
        self.left_children = np.zeros(shape, np.int32)  # 0 in a leaf; the right child is the next node
        self.node_counts = np.ones(len(samples), np.int32)
        self.previous_rows = np.zeros((len(samples), capacity), np.int32)  # the next older row in the same leaf
        for tree, sample in enumerate(samples):
            _grow_node(tree, 0, sample.astype(np.int32), self._get_state())

    def run(self, X: Array, labels: Array, detector: DriftDetector, logits: Array) -> tuple[int, bool]:
        """Write the logits or the prediction of each event, group and output.

        Tree i is in group i mod the number of groups. A row with a label is then added to every tree. It stops when the
        trees are full or `detector` finds drift, and returns the number of events so far and whether it was drift.
        """
        events = X, labels, logits, detector.get_state()
        n_events, self.row_count, has_drift = _run_forest(*events, self.row_count, self._get_state())
        return n_events, has_drift

    def score(self, X: Array, n_groups: int) -> Array:
        """Return the logits of rows without labels."""
        logits = np.empty((len(X), n_groups, count_outputs(self.n_classes)))
        self.run(X, np.full(len(X), get_label_type(self.n_classes).unlabeled), DriftDetector(0), logits)
        return logits

    def _get_state(self) -> _State:
        trees = self.columns, self.thresholds, self.left_children, self.node_counts, self.previous_rows
        return self.rows, self.labels, trees, self.n_classes, self.n_candidates, self.leaf_size, self.random_state


@compile_inline
def _draw_integer(random_state: Array, bound: int) -> np.intp:
    """Return a number below `bound`, from the high bits of Knuth's linear congruential generator."""
    random_state[0] = random_state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.intp((random_state[0] >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))


@compile_inline
def _draw_split(rows: Array, labels: Array, indices: Array, random_state: Array) -> tuple[np.intp, np.float32]:
    """Return a column and a threshold that separate two rows with different labels. The column is -1 on failure."""
    first = indices[_draw_integer(random_state, len(indices))]
    start = _draw_integer(random_state, len(indices))
    second = first
    for offset in range(len(indices)):
        second = indices[start + offset if start + offset < len(indices) else start + offset - len(indices)]
        if labels[second] != labels[first]:
            break
    for _ in range(2 * rows.shape[1]):
        column = _draw_integer(random_state, rows.shape[1])
        low, high = min(rows[first, column], rows[second, column]), max(rows[first, column], rows[second, column])
        if low < high:
            threshold = np.float32(low + (high - low) * (_draw_integer(random_state, 1024) + 0.5) / 1024)
            return column, threshold if threshold < high else low
    return np.intp(-1), np.float32(0)


@compile_inline
def _compute_purity(rows: Array, labels: Array, indices: Array, column: int, threshold: float, counts: Array) -> float:
    """Return the sum over both sides of Σ count² / size, on evenly spaced rows. `counts` is 0 before and after."""
    step = 1 + (len(indices) - 1) // _SPLIT_SAMPLE_SIZE
    n_rows = n_right = left_squares = right_squares = 0
    for position in range(0, len(indices), step):
        row = np.uintp(indices[position])
        side = int(rows[row, np.uintp(column)] > threshold)
        cell = 2 * labels[row] + side
        increase = 2 * counts[np.uintp(cell)] + 1
        counts[np.uintp(cell)] += 1
        n_rows += 1
        n_right += side
        right_squares += side * increase
        left_squares += (1 - side) * increase
    if len(counts) < 4 * n_rows:
        for cell in range(len(counts)):
            counts[cell] = 0
    else:
        for position in range(0, len(indices), step):
            counts[2 * labels[indices[position]]] = counts[2 * labels[indices[position]] + 1] = 0
    return left_squares / max(n_rows - n_right, 1) + right_squares / max(n_right, 1)


@compile_vectorized_inline
def _sample_labels(labels: Array, indices: Array, sample: Array, z_scores: Array) -> int:
    """Write evenly spaced rows, and their numeric labels' z-scores, which fit single precision. Return their count."""
    step = 1 + (len(indices) - 1) // len(sample)
    size = (len(indices) - 1) // step + 1
    total = spread = 0.0
    for position in range(size):
        sample[position] = indices[position * step]
        total += labels[sample[position]]
    for position in range(size):
        spread += abs(labels[sample[position]] - total / size)
    for position in range(size):
        z_scores[position] = (labels[sample[position]] - total / size) / (spread + 1e-300)
    return size


@compile_vectorized_inline
def _compute_explained_variance(
    rows: Array, sample: Array, z_scores: Array, size: int, column: int, threshold: float
) -> float:
    """`_compute_purity` for numeric labels, up to a factor."""
    n_right = right_total = np.float32(0)
    for position in range(size):
        side = np.float32(rows[sample[position], np.uintp(column)] > threshold)
        n_right += side
        right_total += side * z_scores[position]
    return float(right_total * right_total) / max(float(n_right * (size - n_right)), 1.0)


@compile_kernel
def _grow_node(tree: int, root: int, indices: Array, state: _State) -> None:
    """Split the leaf `root`, which has the rows `indices`, until each leaf is small or has one label or equal rows."""
    rows, labels, trees, n_classes, n_candidates, leaf_size, random_state = state
    columns, thresholds, left_children, node_counts, previous_rows = trees
    counts = np.zeros(2 * n_classes, np.intp)
    right_indices = np.empty_like(indices)
    sample, z_scores = np.empty(_NUMERIC_SAMPLE_SIZE, np.uint32), np.empty(_NUMERIC_SAMPLE_SIZE, np.float32)
    stack = np.empty((len(indices) + 1, 3), np.intp)  # a node, and the range of its rows
    stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, len(indices)
    depth = 1
    while depth:
        depth -= 1
        node, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        part = indices[start:stop]
        is_pure = True
        for row in part:
            if labels[row] != labels[part[0]]:
                is_pure = False
                break
        best_purity, best_column, best_threshold = -1.0, -1, np.float32(0)
        n_draws = sample_size = 0 if is_pure else min(n_candidates, len(part) - 1)
        if not n_classes and n_draws:
            n_draws = min(n_candidates, len(part) // 2) * (len(part) > leaf_size)
            sample_size = _sample_labels(labels, part, sample, z_scores) if n_draws else 0
        for _ in range(n_draws):
            column, threshold = _draw_split(rows, labels, part, random_state)
            if column < 0:
                continue
            if isinstance(labels[0], float):
                purity = _compute_explained_variance(rows, sample, z_scores, sample_size, column, threshold)
            else:
                purity = _compute_purity(rows, labels, part, column, threshold, counts)
            if purity > best_purity:
                best_purity, best_column, best_threshold = purity, column, threshold
        child = node_counts[tree]
        if best_column < 0 or child + 2 > columns.shape[1]:
            latest = _NO_ROW
            for row in part:
                previous_rows[tree, row] = latest
                latest = row
            columns[tree, node] = latest
            continue
        n_left = n_right = 0
        for row in part:  # a stable partition, without branches
            is_right = rows[np.uintp(row), np.uintp(best_column)] > best_threshold
            part[np.uintp(n_left)] = right_indices[np.uintp(n_right)] = row
            n_left += not is_right
            n_right += is_right
        for position in range(n_right):
            part[n_left + position] = right_indices[position]
        columns[tree, node], thresholds[tree, node], left_children[tree, node] = best_column, best_threshold, child
        node_counts[tree] += 2
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, start, start + n_left
        stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = child + 1, start + n_left, stop
        depth += 2


@compile_kernel
def _run_forest(
    X: Array, new_labels: Array, logits: Array, drift_state: DriftState, row_count: int, state: _State
) -> tuple[int, int, bool]:
    rows, labels, trees, n_classes, _, leaf_size, _ = state
    columns, thresholds, left_children, _, previous_rows = trees
    leaves = np.zeros(len(columns), np.uintp)
    indices, votes = np.empty(_REGROWN_ROWS, np.int32), np.empty((logits.shape[1], max(n_classes, 1)))
    n_voters = VOTING_ROWS if n_classes else AVERAGED_ROWS
    for t in range(len(X)):
        leaves.fill(0)
        votes.fill(1 if n_classes else 0)  # Laplace smoothing
        is_descending = True
        while is_descending:  # all trees in step, so that their cache misses overlap
            is_descending = False
            for tree in range(len(leaves)):
                node = leaves[tree]
                if left_children[tree, node]:
                    leaves[tree] = left_children[tree, node] + (
                        X[t, np.uintp(columns[tree, node])] > thresholds[tree, node]
                    )
                    is_descending = True
        for tree in range(len(leaves)):
            size, row = 0, columns[tree, leaves[tree]]
            while row != _NO_ROW and size < n_voters:
                indices[size] = row
                size, row = size + 1, previous_rows[tree, row]
            for position in range(size):
                label = labels[indices[position]]
                if isinstance(label, float):
                    votes[tree % len(votes), 0] += label / size
                else:
                    votes[tree % len(votes), label] += 1 / size
        for group in range(len(votes)):
            if n_classes:
                write_log_ratios(votes[group], logits[t, group])
            else:
                logits[t, group, 0] = votes[group, 0] * len(votes) / len(leaves)
        new_label = new_labels[t]
        if not is_label(new_label):
            continue
        for j in range(X.shape[1]):
            rows[row_count, j] = X[t, j]
        labels[row_count] = new_label
        for tree in range(len(leaves)):
            latest = previous_rows[tree, row_count] = columns[tree, leaves[tree]]
            columns[tree, leaves[tree]] = row_count
            if latest != _NO_ROW and labels[latest] != new_label:
                start, row = _REGROWN_ROWS, row_count
                while row != _NO_ROW and start:
                    indices[start - 1] = row
                    start, row = start - 1, previous_rows[tree, row]
                if _REGROWN_ROWS - start > leaf_size:
                    _grow_node(tree, np.intp(leaves[tree]), indices[start:], state)
        row_count += 1
        has_drift = n_classes > 0 and detect_drift(drift_state, int(new_label), votes[0].argmax() != new_label)
        if has_drift or row_count == len(labels):
            return t + 1, row_count, has_drift
    return len(X), row_count, False
