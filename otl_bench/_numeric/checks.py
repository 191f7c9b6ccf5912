"""The compiled passes of `rows.validate_matrix`."""

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.rows import Array
from otl_bench.limits import MAX_VALUE

CANONICAL, UNSORTED, MALFORMED = range(3)


@compile_allocation_free
def count_invalid_values(values: Array) -> int:
    count = 0
    for position in range(len(values)):
        count += not abs(values[position]) <= MAX_VALUE
    return count


@compile_allocation_free
def classify_csr_structure(indptr: Array, indices: Array, n_values: int, n_samples: int, n_features: int) -> int:
    if len(indptr) != n_samples + 1 or indptr[0] != 0 or indptr[-1] > n_values or indptr[-1] > len(indices):
        return MALFORMED
    descent_count = 0
    for row in range(n_samples):
        start, stop = indptr[row], indptr[row + 1]
        if stop < start or stop > indptr[-1]:
            return MALFORMED
        if start < stop:
            if indices[start] < 0 or indices[stop - 1] >= n_features:
                return MALFORMED
            if start:
                descent_count -= indices[start] <= indices[start - 1]  # a new row may start at a lower column
    # This pass has no branch, so it is vectorised. A sorted row lies between its first and last index, checked above.
    columns, next_columns = indices[: indptr[-1]], indices[1 : indptr[-1]]
    for position in range(len(next_columns)):
        descent_count += next_columns[position] <= columns[position]
    if descent_count == 0:
        return CANONICAL
    for position in range(len(columns)):
        if not 0 <= columns[position] < n_features:
            return MALFORMED
    return UNSORTED
