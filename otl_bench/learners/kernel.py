"""A function under Gaussian kernels: support rows and their coefficients.

A row's score always sums over the support rows in the order of their arrival, however the stream is split into blocks.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.gaussian import compute_gram_matrix, iterate_kernel_blocks
from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.primitives import compute_pa_step
from otl_bench._numeric.rows import Array, Matrix, Rows, compress_columns, get_matrix_arrays, stack_rows
from otl_bench._utils.hashing import compute_digest
from otl_bench.learners.linear import View

_BLOCK_ROWS = 1024  # learned at a time when no Gram matrix is cached
_QUEUE_SIZE = 4  # the number of terms that `_add_queued_terms` adds


class GaussianKernel:
    """A weighted sum of Gaussian kernels, each on the columns of its view."""

    def __init__(self, sigma: float, views: Sequence[View]) -> None:
        self.sigma = sigma
        self.masks = [mask for mask, _ in views]
        self.factors = [float(factor) for _, factor in views]
        self.view_keys = [compute_digest(sigma, mask) for mask in self.masks]

    def __deepcopy__(self, _: object) -> GaussianKernel:
        return self

    def split_views(self, X: Matrix) -> list[Matrix]:
        return [compress_columns(X, mask) for mask in self.masks]

    def get_gram_matrix(self, rows: Rows) -> Array:
        """Return the kernel matrix over all of `rows.matrix`. Kernels that have a view in common share its matrix."""

        def get_shared(key: Hashable, compute: Callable[[], Array]) -> Array:
            return rows.cache.get(key, compute, 8 * rows.matrix.shape[0] ** 2) if rows.cache else compute()

        def get_view_matrix(view: int) -> Array:
            return get_shared(
                self.view_keys[view],
                lambda: compute_gram_matrix(compress_columns(rows.matrix, self.masks[view]), self.sigma),
            )

        if self.factors == [1]:
            return get_view_matrix(0)
        key = *self.view_keys, *self.factors
        return get_shared(key, lambda: self.sum_views([get_view_matrix(view) for view in range(len(self.masks))]))

    def sum_views(self, blocks: Sequence[Array]) -> Array:
        """Return the kernel's values from those of each view."""
        if self.factors == [1]:
            return blocks[0]
        total = np.zeros(blocks[0].shape)
        for factor, block in zip(self.factors, blocks, strict=True):  # NumPy would allocate a matrix for each product
            _add_support_block(block.reshape(1, -1), np.array([[factor]]), total.reshape(1, -1))
        return total


class _InitialFunction(NamedTuple):
    function: GaussianFunction
    factor: float

    def __deepcopy__(self, _: object) -> _InitialFunction:
        return self


class GaussianFunction:
    def __init__(self, kernel: GaussianKernel, n_outputs: int) -> None:
        self.kernel = kernel
        self.initial: _InitialFunction | None = None
        self.support: list[Matrix] = []  # one matrix for each view
        self.coefficients = np.empty((0, n_outputs))
        self.pending: list[tuple[Rows, Array]] = []  # appended to the support only when a later block needs them
        self.digest = ""  # of the content, set by `add_rows`; replicates share the scores of a function that has one

    def initialize_from(self, other: GaussianFunction, factor: float) -> None:
        self.initial = _InitialFunction(other, factor)

    def add_rows(self, rows: Rows, steps: Array) -> None:
        self._defer_rows(rows, steps)
        self._append_pending_rows()
        support_arrays = [array for X in self.support for array in get_matrix_arrays(X)]
        self.digest = compute_digest(self.kernel.view_keys, self.kernel.factors, self.coefficients, *support_arrays)

    def score(self, rows: Rows) -> Array:
        rows = rows.copy_if_borrowed()
        return np.ascontiguousarray(self._get_matrix_scores(rows).T[rows.order])

    def run_pa_epoch(self, rows: Rows, labels: Array, C: float, epsilon: float) -> tuple[Array, Array]:
        n_outputs = self.coefficients.shape[1]
        scores, steps = np.zeros((2, len(rows), n_outputs))
        block_rows = len(rows) if rows.cache else _BLOCK_ROWS
        for start in range(0, len(rows), block_rows):
            part = slice(start, start + block_rows)
            block = rows[part].copy_if_borrowed()
            kernel_values = self.kernel.get_gram_matrix(block), sum(self.kernel.factors)
            matrix_scores = self._get_matrix_scores(block)
            outputs = scores[part], steps[part], np.empty(_QUEUE_SIZE, np.intp)
            _run_pa_epoch(*kernel_values, block.order, labels[part], matrix_scores, C, epsilon, *outputs)
            self._defer_rows(block, steps[part])
        return scores, steps

    def _defer_rows(self, rows: Rows, steps: Array) -> None:
        is_support = steps.any(axis=1)
        if is_support.any():
            self.digest = ""
            self.pending.append((rows[is_support], steps[is_support]))

    def _append_pending_rows(self) -> None:
        for rows, steps in self.pending:
            views = self.kernel.split_views(rows.copy_matrix())
            if self.support:
                views = [stack_rows(pair) for pair in zip(self.support, views, strict=True)]
            self.support = views
            self.coefficients = np.concatenate([self.coefficients, steps])
        self.pending = []

    def _get_matrix_scores(self, rows: Rows) -> Array:
        """Return the current scores of all of `rows.matrix`, of shape (n_outputs, n_samples)."""
        self._append_pending_rows()
        if rows.cache and self.digest:
            n_bytes = 8 * rows.matrix.shape[0] * self.coefficients.shape[1]
            return rows.cache.get(self.digest, partial(self._compute_matrix_scores, rows), n_bytes).copy()
        return self._compute_matrix_scores(rows)

    def _compute_matrix_scores(self, rows: Rows) -> Array:
        if self.initial:
            scores = self.initial.factor * self.initial.function._get_matrix_scores(rows)
        else:
            scores = np.zeros((self.coefficients.shape[1], rows.matrix.shape[0]))
        if self.support:
            views = zip(self.support, self.kernel.split_views(rows.matrix), strict=True)
            iterators = [iterate_kernel_blocks(support, queries, self.kernel.sigma) for support, queries in views]
            for items in zip(*iterators, strict=True):
                start = items[0][0]
                _add_support_block(
                    self.kernel.sum_views([block for _, block in items]), self.coefficients[start:], scores
                )
        return scores


@compile_kernel
def _add_support_block(block: Array, coefficients: Array, scores: Array) -> None:
    """Add the terms of a block of support rows to the scores of all rows."""
    for row in range(len(block)):
        kernel_values = block[row]
        for k in range(len(scores)):
            coefficient, output_scores = coefficients[row, k], scores[k]
            if coefficient != 0:
                for column in range(len(output_scores)):
                    output_scores[column] += coefficient * kernel_values[column]


@compile_inline
def _add_queued_terms(gram_matrix: Array, order: Array, steps: Array, queue: Array, k: int, scores: Array) -> None:
    """Reading four rows of a Gram matrix at once uses more of the memory bandwidth than one row does."""
    first, second = gram_matrix[order[queue[0]]], gram_matrix[order[queue[1]]]
    third, fourth = gram_matrix[order[queue[2]]], gram_matrix[order[queue[3]]]
    a, b, c, d = steps[queue[0], k], steps[queue[1], k], steps[queue[2], k], steps[queue[3], k]
    if a or b or c or d:
        for j in range(len(scores)):
            scores[j] = scores[j] + a * first[j] + b * second[j] + c * third[j] + d * fourth[j]


@compile_kernel
def _run_pa_epoch(
    gram_matrix: Array, self_kernel: float, order: Array, labels: Array, matrix_scores: Array, C: float,
    epsilon: float, scores: Array, steps: Array, queue: Array,
) -> None:  # fmt: skip
    """`matrix_scores` are the scores of all rows of the Gram matrix, without the steps whose indices are in `queue`."""
    queue_length = 0
    for t in range(len(order)):
        row = order[t]
        for k in range(len(matrix_scores)):
            scores[t, k] = matrix_scores[k, row]
            for index in range(queue_length):
                scores[t, k] += steps[queue[index], k] * gram_matrix[order[queue[index]], row]
        if compute_pa_step(scores, t, labels[t], self_kernel, C, epsilon, steps):
            queue[queue_length] = t
            queue_length = (queue_length + 1) % _QUEUE_SIZE
            if queue_length == 0:
                for k in range(len(matrix_scores)):
                    _add_queued_terms(gram_matrix, order, steps, queue, k, matrix_scores[k])
