"""Count the target rows that also occur in a source, by a 64-bit hash of each row's features and label."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from otl_bench._numeric.rows import Array, Matrix
from otl_bench.datasets.domain import Domain, is_table

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_VALUES = 2**16  # hashed at a time, so that the temporary arrays stay in the CPU cache
_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SHIFT = np.uint64(32)


class OverlapIndex:
    def __init__(self, domains: Mapping[str, Domain]) -> None:
        hashes = [_hash_rows(domain.X) + _mix_bits(domain.y.astype(np.uint64)) for domain in domains.values()]
        row_counts = [len(domain_hashes) for domain_hashes in hashes]
        distinct_hashes, self._row_ids = np.unique(np.concatenate(hashes), return_inverse=True)
        self._n_distinct_rows = len(distinct_hashes)
        self._domain_indices = {name: index for index, name in enumerate(domains)}
        self._row_domains = np.repeat(np.arange(len(domains)), row_counts)

    def compute_fraction(self, target: str, sources: list[str]) -> float:
        """Return the fraction of the target's rows that equal a row of one of `sources`."""
        is_source = np.zeros(len(self._domain_indices), bool)
        is_source[[self._domain_indices[name] for name in sources]] = True
        is_in_sources = np.zeros(self._n_distinct_rows, bool)
        is_in_sources[self._row_ids[is_source[self._row_domains]]] = True
        return float(is_in_sources[self._row_ids[self._row_domains == self._domain_indices[target]]].mean())


def _hash_rows(X: Matrix | pd.DataFrame) -> Array:
    """A zero adds nothing to the sum, so a dense row and its sparse form have the same hash."""
    if is_table(X):
        from pandas.util import hash_pandas_object

        return hash_pandas_object(X, index=False).to_numpy()
    n_samples, n_features = X.shape
    block_rows = max(_BLOCK_VALUES * n_samples // max(X.size, 1), 1)
    hashes = np.empty(n_samples, np.uint64)
    for start in range(0, n_samples, block_rows):
        stop = start + block_rows
        if isinstance(X, np.ndarray):
            hashes[start:stop] = _hash_entries(X[start:stop], np.arange(n_features)).sum(axis=1)
        else:
            indptr = X.indptr[start : stop + 1]
            entries = slice(indptr[0], indptr[-1])
            totals = np.cumulative_sum(_hash_entries(X.data[entries], X.indices[entries]), include_initial=True)
            hashes[start:stop] = np.diff(totals[indptr - indptr[0]])
    return hashes


def _hash_entries(values: Array, column_indices: Array) -> Array:
    bits = (values + 0.0).view(np.uint64)  # adding 0.0 turns -0.0 into 0.0
    return _mix_bits(_mix_bits(bits) * (2 * column_indices + 1).astype(np.uint64))


def _mix_bits(bits: Array) -> Array:
    """A bijection that maps 0 to 0, after SplitMix64's finalizer."""
    mixed = (bits ^ (bits >> _SHIFT)) * _MULTIPLIER
    return mixed ^ (mixed >> _SHIFT)
