"""Batch logistic regression without an intercept, by Newton's method with preconditioned conjugate gradients (CG).

scikit-learn's solvers have no preconditioner, and take minutes where a few columns dominate, as in word counts.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import daxpy
from scipy.special import expit

from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.rows import Array, Matrix

_MAX_NEWTON_STEPS = 200
_MAX_CG_ITERATIONS = 500
_ARMIJO_FRACTION = 0.01


class SolverOptions(NamedTuple):
    tolerance: float = 1e-7  # stop after a step whose squared Newton decrement is below this fraction of the objective
    cg_tolerance: float = 0.1  # the relative residual of a Newton step
    # The preconditioner has this fraction of the loss's curvature. All of it would spread the null space's eigenvalues.
    diagonal_fraction: float = 0.01


DEFAULT_OPTIONS = SolverOptions()


class _Block(NamedTuple):
    rows: slice
    X: sp.csr_array


class LogisticProblem:
    """Labelled rows, to which more can be appended. Unused columns are dropped, since they would cost solver time."""

    def __init__(self, n_features: int) -> None:
        self.compact_indices = np.full(n_features, -1, np.int32)  # of each feature; -1 if it is unused
        self.n_columns = 0
        self.blocks: list[_Block] = []  # never concatenated, which would copy every row for each append
        self.signs = np.empty(0)

    def append_rows(self, X: Matrix, labels: Array) -> None:
        """`labels` are 0 and 1. The problem keeps references to the arrays of `X`."""
        X = sp.csr_array(X)
        is_new = np.zeros(len(self.compact_indices), bool)
        is_new[X.indices] = True
        is_new &= self.compact_indices < 0
        new_features = np.flatnonzero(is_new)
        self.compact_indices[new_features] = self.n_columns + np.arange(len(new_features))
        self.n_columns += len(new_features)
        compact = sp.csr_array((X.data, self.compact_indices.take(X.indices), X.indptr), (len(labels), self.n_columns))
        self.blocks.append(_Block(slice(len(self.signs), len(self.signs) + len(labels)), compact))
        self.signs = np.append(self.signs, 2.0 * labels - 1)

    def solve(
        self,
        costs: Array,
        initial_weights: Array | None = None,
        options: SolverOptions = DEFAULT_OPTIONS,
        score_offsets: Array | float = 0.0,
    ) -> Array:
        """Return the θ that minimises Σ cost·loss(θ·x + score_offset) + ‖θ‖²."""
        used = np.flatnonzero(self.compact_indices >= 0)
        weights = np.zeros(len(self.compact_indices))
        if len(used):
            start = np.zeros(len(used))
            if initial_weights is not None:
                start[self.compact_indices[used]] = initial_weights[used]
            weights[used] = self._run_newton(costs, start, options, score_offsets)[self.compact_indices[used]]
        return weights

    def _run_newton(self, costs: Array, weights: Array, options: SolverOptions, score_offsets: Array | float) -> Array:
        def compute_objective(weights: Array, scores: Array) -> float:
            margins = self.signs * (scores + score_offsets)
            losses = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
            return float(costs @ losses + weights @ weights)

        scores = np.concatenate([X @ weights[: X.shape[1]] for _, X in self.blocks])
        objective = compute_objective(weights, scores)
        # Newton's method converges slowly from an overconfident start.
        while (candidate := compute_objective(weights / 2, scores / 2)) < objective:
            weights = weights / 2
            scores = scores / 2
            objective = candidate
        for _ in range(_MAX_NEWTON_STEPS):
            error_probabilities = expit(-self.signs * (scores + score_offsets))
            residuals = costs * error_probabilities
            curvatures = residuals * (1 - error_probabilities)
            step, score_step, slope = _solve_newton_step(
                self.blocks, weights, self.signs * residuals, curvatures, options
            )
            step_size = 1.0
            while True:
                candidate = compute_objective(weights + step_size * step, scores + step_size * score_step)
                if not candidate > objective + _ARMIJO_FRACTION * step_size * slope:
                    break
                step_size /= 2
            weights = weights + step_size * step
            scores = scores + step_size * score_step
            objective = candidate
            if -slope <= options.tolerance * objective:
                break
        return weights


def create_logistic_problem(X: Matrix, labels: Array) -> LogisticProblem:
    if labels.min() == labels.max():
        raise ValueError("logistic regression requires rows of both classes, but all labels are equal")
    problem = LogisticProblem(X.shape[1])
    problem.append_rows(X, labels)
    return problem


def _solve_newton_step(
    blocks: list[_Block], weights: Array, residuals: Array, curvatures: Array, options: SolverOptions
) -> tuple[Array, Array, float]:
    """Return an inexact Newton step, its product with X, and the objective's derivative along it."""
    sums = np.zeros((len(weights), 2))
    for rows, X in blocks:
        _add_gradient_and_diagonal(X.indptr, X.indices, X.data, residuals[rows], curvatures[rows], sums)
    descent = sums[:, 0] - 2 * weights
    preconditioner = 1 / (2 + options.diagonal_fraction * sums[:, 1])
    step = np.zeros(len(weights))
    score_step = np.zeros(len(residuals))
    direction_scores = np.empty(len(residuals))
    remainder = descent.copy()
    direction = preconditioner * remainder
    buffer = np.empty(len(weights))
    inner_product = remainder @ direction
    threshold = options.cg_tolerance**2 * (descent @ descent)
    for _ in range(_MAX_CG_ITERATIONS):
        if remainder @ remainder <= threshold:
            break
        product = np.multiply(direction, 2, out=buffer)
        for rows, X in blocks:
            _add_hessian_product(
                X.indptr, X.indices, X.data, curvatures[rows], direction, product, direction_scores[rows]
            )
        step_size = inner_product / (direction @ product)
        daxpy(direction, step, a=step_size)
        daxpy(direction_scores, score_step, a=step_size)
        daxpy(product, remainder, a=-step_size)
        preconditioned = np.multiply(preconditioner, remainder, out=buffer)
        previous_inner_product, inner_product = inner_product, remainder @ preconditioned
        direction, buffer = daxpy(direction, preconditioned, a=inner_product / previous_inner_product), direction
    return step, score_step, -float(descent @ step)


@compile_kernel
def _add_gradient_and_diagonal(
    indptr: Array, indices: Array, data: Array, residuals: Array, curvatures: Array, sums: Array
) -> None:
    """Add Xᵀ·residuals to column 0 of `sums`, and the diagonal of Xᵀ·diag(curvatures)·X to column 1."""
    for i in range(len(residuals)):
        residual, curvature = residuals[i], curvatures[i]
        for p in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            j, value = np.uint32(indices[p]), data[p]
            sums[j, 0] += residual * value
            sums[j, 1] += curvature * value * value


@compile_kernel
def _add_hessian_product(
    indptr: Array, indices: Array, data: Array, curvatures: Array, vector: Array, product: Array, scores: Array
) -> None:
    """Write X·vector to `scores` and add Xᵀ·diag(curvatures)·scores to `product`, in one pass over the rows."""
    for i in range(len(curvatures)):
        start, stop = np.uintp(indptr[i]), np.uintp(indptr[i + 1])
        even_sum = odd_sum = 0.0  # two independent sums take the time of one
        p = start
        while p + np.uintp(1) < stop:
            even_sum += data[p] * vector[np.uint32(indices[p])]
            odd_sum += data[p + np.uintp(1)] * vector[np.uint32(indices[p + np.uintp(1)])]
            p += np.uintp(2)
        if p < stop:
            even_sum += data[p] * vector[np.uint32(indices[p])]
        scores[i] = even_sum + odd_sum
        factor = curvatures[i] * scores[i]
        for q in range(start, stop):
            product[np.uint32(indices[q])] += factor * data[q]
