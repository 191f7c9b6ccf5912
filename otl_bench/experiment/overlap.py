"""Count the target rows that also occur in a source, by a 64-bit hash of each row's features and label."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
from pandas.util import hash_array

from otl_bench._numeric.rows import Array, Features, is_table
from otl_bench.datasets.domain import Domain
from otl_bench.schema.images import hash_table_rows

_BLOCK_ROWS = 2**10  # hashed at a time, which bounds the temporary arrays


class OverlapIndex:
    def __init__(self, domains: Mapping[str, Domain]) -> None:
        hashes = [_hash_rows(domain.X) + hash_array(domain.y) for domain in domains.values()]
        row_counts = [len(domain_hashes) for domain_hashes in hashes]
        distinct_hashes, self._row_ids = np.unique(np.concatenate(hashes), return_inverse=True)
        self._n_distinct_rows = len(distinct_hashes)
        self._domain_indices = {name: index for index, name in enumerate(domains)}
        self._row_domains = np.repeat(np.arange(len(domains)), row_counts)
        self._row_indices = np.concatenate([np.arange(count) for count in row_counts])  # within each domain

    def compute_fraction(self, target: str, sources: list[str], row_counts: Mapping[str, int]) -> float:
        """Return the fraction of the target's last rows that equal one of the first rows of `sources`."""
        limits = np.zeros(len(self._domain_indices), int)
        limits[[self._domain_indices[name] for name in sources]] = [row_counts[name] for name in sources]
        is_in_sources = np.zeros(self._n_distinct_rows, bool)
        is_in_sources[self._row_ids[self._row_indices < limits[self._row_domains]]] = True
        target_ids = self._row_ids[self._row_domains == self._domain_indices[target]]
        return float(is_in_sources[target_ids[-row_counts[target] :]].mean())


def _hash_rows(X: Features) -> Array:
    """A zero adds nothing to the sum, so a dense row and its sparse form have the same hash."""
    if is_table(X):
        return hash_table_rows(X)
    hashes = []
    for start in range(0, X.shape[0], _BLOCK_ROWS):
        block = sp.csr_array(X[start : start + _BLOCK_ROWS])
        entries = hash_array(hash_array(block.data) + block.indices.astype(np.uint64)) * (block.data != 0)
        hashes.append(np.diff(np.cumulative_sum(entries, include_initial=True)[block.indptr]))
    return np.concatenate(hashes)
