"""Z-scores that one outlier cannot distort, with moments from the sources or from the stream so far."""

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import NUMERIC, UNSCALED, Array, Matrix, Rows, convert_to_dense, select_columns, stack_rows
from otl_bench._numeric.table_features import convert_to_z_scores

_MAX_SPREADS = 8.0  # a value further from the median is an outlier; for normal data that is 13 standard deviations
_WINDOW_ROWS = 1024


def compute_moments(values: Array) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation, without NaN and outliers. A constant column has 0.

    The spread is the 90th percentile of the distances from the median that are not 0, so that a column which is mostly
    one value has a spread too.
    """
    if not len(values):
        return np.zeros(values.shape[1]), np.zeros(values.shape[1])
    columns = np.arange(values.shape[1])
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    medians = np.nan_to_num(np.sort(values, axis=0)[(counts - 1) // 2, columns])  # NaN sorts last
    distances = np.abs(values - medians)
    n_ties = np.count_nonzero(distances == 0, axis=0)
    ranks = np.minimum(n_ties + (0.9 * (counts - n_ties - 1)).astype(int), counts - 1)
    is_used = distances <= _MAX_SPREADS * np.sort(distances, axis=0)[ranks, columns]
    n_used = np.maximum(is_used.sum(axis=0), 1)
    means = medians + np.where(is_used, values - medians, 0).sum(axis=0) / n_used
    deviations = np.sqrt((np.where(is_used, values - means, 0) ** 2).sum(axis=0) / n_used)
    return means, np.where(deviations > 1e-12 * abs(means), deviations, 0)


class RunningScaler:
    """Turns the UNSCALED features into z-scores, with the moments of the rows that the learner has learned so far.

    The moments are computed after 1, 2, 4, ... labels, and are final for a column once 1,024 labels have shown it to
    vary. Rows that are only predicted change nothing, so a backtest and a loop of calls give the same features.
    """

    def __init__(self, feature_types: Array) -> None:
        self.indices = np.flatnonzero(feature_types == UNSCALED)
        self.feature_types = np.where(feature_types == UNSCALED, NUMERIC, feature_types).astype(np.int8)
        self.means = np.full(len(self.indices), np.nan)
        self.deviations = np.zeros(len(self.indices))
        self.is_final = np.zeros(len(self.indices), bool)
        self.window = np.empty((0, len(self.indices)))
        self.label_count = 0

    def transform(self, rows: Rows, labels: Array) -> Rows:
        """Scale each row by the moments before its own label. Only a row with a label is learned."""
        blocks: list[Matrix] = []
        order = np.empty(len(rows), np.intp)
        start = 0
        while start < len(rows) or not blocks:
            n_until_update = 2 ** self.label_count.bit_length() - self.label_count
            learned = np.flatnonzero(mark_labeled(labels[start:]))[: 0 if self.is_final.all() else n_until_update]
            stop = start + learned[-1] + 1 if len(learned) == n_until_update else len(rows)
            part = rows[start:stop].copy_distinct()
            order[start:stop] = part.order + sum(block.shape[0] for block in blocks)
            features = convert_to_dense(select_columns(part.matrix, self.indices))
            values = np.where(features == 0, np.nan, np.where(abs(features) < 1e-90, 0, np.sinh(features)))
            scores = values.copy()
            convert_to_z_scores(scores, self.means, self.deviations)
            blocks.append(self._replace_columns(part.matrix, np.nan_to_num(scores)))
            if len(learned):
                self._learn_values(values[part.order[learned]], is_update=len(learned) == n_until_update)
            start = stop
        return Rows(stack_rows(blocks), order, feature_types=self.feature_types)

    def _learn_values(self, values: Array, is_update: bool) -> None:
        self.window = np.concatenate([self.window, values])[-_WINDOW_ROWS:]
        self.label_count += len(values)
        if is_update:
            is_updated = ~self.is_final & ~np.isnan(self.window).all(axis=0)
            self.means[is_updated], self.deviations[is_updated] = compute_moments(self.window[:, is_updated])
            self.is_final = (self.deviations > 0) & (self.label_count >= _WINDOW_ROWS)

    def _replace_columns(self, X: Matrix, scores: Array) -> Matrix:
        """`X` is a copy. A sparse one stores every value that is not missing."""
        if isinstance(X, np.ndarray):
            X[:, self.indices] = scores
            return X
        entries = sp.coo_array(X)
        is_unscaled = np.isin(entries.col, self.indices)
        X.data[is_unscaled] = scores[entries.row[is_unscaled], np.searchsorted(self.indices, entries.col[is_unscaled])]
        return X
