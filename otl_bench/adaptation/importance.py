"""Importance weights for covariate shift: estimates of the density ratio p_target/p_source at the source rows."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.elementary import apply_exp_inplace
from otl_bench._numeric.gaussian import compute_median_distance, compute_squared_distances, compute_squared_norms
from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.logistic import SolverOptions, create_logistic_problem
from otl_bench._numeric.rows import Array, Matrix, compress_columns, stack_rows
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import PositiveFloat, require_integer
from otl_bench.adaptation.base import Adaptation, AdaptationMethod, SourceMatrix
from otl_bench.limits import MAX_BASIS

_N_FOLDS = 3
_BANDWIDTH_FACTORS = (2.0, 1.0, 0.5, 0.25, 0.125)  # of the median distance
_EPSILON = 1e-30
_MAX_EM_ITERATIONS = 5_000


class _PerDomain(NamedTuple):
    """Arrays with one entry or row for each source row and for each target row."""

    source: Array
    target: Array


class ImportanceEstimator(AdaptationMethod):
    """Base of the density-ratio estimators. `fit` sets `weights_`: one for each source row, with a mean of 1."""

    def adapt_sources(self, sources: Sequence[SourceMatrix], X_target: Matrix) -> Adaptation:
        """Weight each source separately, on its own features."""
        weights = []
        for X_source, feature_mask in sources:
            self.fit(compress_columns(X_source, feature_mask), compress_columns(X_target, feature_mask))
            weights.append(self.weights_)
        return Adaptation(sample_weight=np.concatenate(weights))

    def _fit_matrices(self, source: Matrix, target: Matrix) -> None:
        sizes = source.shape[0], target.shape[0]
        if min(sizes) < _N_FOLDS:
            raise ValueError(
                f"{type(self).__name__}: X_source and X_target must have at least {_N_FOLDS} rows each, not {sizes}"
            )
        rng = create_rng(self.random_state, "folds")
        ratios = self._estimate_ratios(source, target, _PerDomain(*map(rng.permutation, sizes)))
        self.weights_ = ratios / ratios.mean() if ratios.any() else np.ones(len(ratios))

    def _estimate_ratios(self, source: Matrix, target: Matrix, ranks: _PerDomain) -> Array:
        """`ranks` is a random permutation of each domain's rows."""
        raise NotImplementedError


class DomainClassifier(ImportanceEstimator):
    """Importance weights from a logistic model that discriminates the domains.

    A source row's weight is its odds of being a target row, under a model fitted on the other cross-validation folds.

    Parameters
    ----------
    random_state : int or None, default=0
        The seed of the folds.
    penalty : float, optional
        The L2 penalty: the factor on ‖θ‖², beside the summed loss. By default, chosen by three-fold cross-validation.

    Attributes
    ----------
    weights_ : ndarray of shape (n_source_samples,)
    penalty_ : float

    Examples
    --------
    >>> weights = DomainClassifier().fit([[0], [1]] * 30, [[0], [1], [1], [1]] * 15).weights_
    >>> bool(weights[1::2].mean() > 2 * weights[::2].mean())
    True

    References
    ----------
    Bickel, Brückner and Scheffer, "Discriminative learning for differing training and test distributions", ICML 2007.
    """

    config_name: ClassVar[str] = "classifier"
    penalty: PositiveFloat | None = None

    def _estimate_ratios(self, source: Matrix, target: Matrix, ranks: _PerDomain) -> Array:
        X = stack_rows([source, target])
        folds = np.concatenate(ranks) % _N_FOLDS
        if isinstance(X, np.ndarray):
            X = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        bias = np.full((len(folds), 1), 3.0)  # a large constant is hardly penalised
        X = sp.hstack([sp.csr_array(X) / np.sqrt(compute_squared_norms(X).mean() or 1), bias], format="csr")
        is_target = (np.arange(len(folds)) >= source.shape[0]).astype(int)
        penalties = [self.penalty] if self.penalty else [3.0, 0.3, 0.03, 0.003]
        logits = np.empty((len(penalties), len(folds)))
        for fold in range(_N_FOLDS):
            is_test = folds == fold
            problem = create_logistic_problem(X[~is_test], is_target[~is_test])
            X_test = X[is_test]
            weights = None
            for index, penalty in enumerate(penalties):
                weights = problem.solve(
                    np.full(len(problem.signs), 1 / penalty), weights, SolverOptions(tolerance=1e-3)
                )
                logits[index, is_test] = X_test @ weights
        best_index = int(np.logaddexp(0, logits * (1 - 2 * is_target)).sum(axis=1).argmin())
        self.penalty_ = penalties[best_index]
        source_logits = logits[best_index, : source.shape[0]]
        return np.exp(source_logits - source_logits.max())


class _KernelRatioEstimator(ImportanceEstimator):
    """The ratio is a weighted sum of Gaussian kernels, centred on up to `basis` target rows."""

    bandwidth: PositiveFloat | None = None
    basis: Annotated[int, require_integer(3, MAX_BASIS)] = 100

    def _estimate_ratios(self, source: Matrix, target: Matrix, ranks: _PerDomain) -> Array:
        center_indices = np.flatnonzero(ranks.target < self.basis)
        distances = _PerDomain(*(compute_squared_distances(X, target[center_indices]) for X in (source, target)))
        if self.bandwidth:
            bandwidths = [self.bandwidth]
        else:
            median_distance = compute_median_distance(distances.target)
            bandwidths = [median_distance * factor for factor in _BANDWIDTH_FACTORS]
        penalties = self._get_penalties()
        best_index = 0
        if len(bandwidths) * len(penalties) > 1:
            folds = _PerDomain(ranks.source % _N_FOLDS, ranks.target % _N_FOLDS)
            losses = [
                self._cross_validate(_compute_kernels(distances, bandwidth), folds, folds.target[center_indices])
                for bandwidth in bandwidths
            ]
            best_index = _select_by_one_standard_error(losses)
        self.bandwidth_ = bandwidths[best_index // len(penalties)]
        self.penalty_ = penalties[best_index % len(penalties)]
        kernels = _compute_kernels(distances, self.bandwidth_)
        coefficients = self._solve_coefficients(kernels, [self.penalty_], is_final=True)
        return (kernels.source @ coefficients[:, 0]).clip(min=0)

    def _cross_validate(self, kernels: _PerDomain, folds: _PerDomain, center_folds: Array) -> _PerDomain:
        """Return each row's held-out loss, in a column for each penalty."""
        penalties = self._get_penalties()
        ratios = _PerDomain(*(np.empty((len(kernel), len(penalties))) for kernel in kernels))
        for fold in range(_N_FOLDS):
            fold_kernels = _PerDomain(*(kernel[:, center_folds != fold] for kernel in kernels))
            train = _PerDomain(fold_kernels.source[folds.source != fold], fold_kernels.target[folds.target != fold])
            coefficients = self._solve_coefficients(train, penalties, is_final=False)
            normalizer = (train.source @ coefficients).clip(min=0).mean(axis=0) + _EPSILON
            for kernel, row_folds, domain_ratios in zip(fold_kernels, folds, ratios, strict=True):
                domain_ratios[row_folds == fold] = (kernel[row_folds == fold] @ coefficients).clip(min=0) / normalizer
        return self._compute_losses(ratios)

    def _get_penalties(self) -> list[float]:
        return [0.0]

    def _solve_coefficients(self, kernels: _PerDomain, penalties: list[float], is_final: bool) -> Array:
        """Return the kernels' coefficients, in a column for each penalty."""
        raise NotImplementedError

    def _compute_losses(self, ratios: _PerDomain) -> _PerDomain:
        raise NotImplementedError


def _compute_kernels(squared_distances: _PerDomain, bandwidth: float) -> _PerDomain:
    kernels = _PerDomain(*(distances * (-0.5 / bandwidth**2) for distances in squared_distances))
    for kernel in kernels:
        apply_exp_inplace(kernel.reshape(-1))
    return kernels


def _select_by_one_standard_error(candidate_losses: list[_PerDomain]) -> int:
    """Return the first candidate within one standard error of the lowest loss, which heavy tails make noisy."""
    domain_losses = [np.hstack(losses) for losses in zip(*candidate_losses, strict=True)]
    totals: Array = np.sum([losses.mean(axis=0) for losses in domain_losses], axis=0)
    variances = sum((losses - losses[:, totals.argmin(), None]).var(axis=0) / len(losses) for losses in domain_losses)
    return int(np.argmax(totals <= totals.min() + np.sqrt(variances)))


class KLIEP(_KernelRatioEstimator):
    """Importance weights that maximise the target's likelihood (KLIEP).

    The Kullback-Leibler importance estimation procedure, solved by expectation-maximisation.

    Parameters
    ----------
    random_state : int or None, default=0
        The seed of the folds and of the kernel centres.
    bandwidth : float, optional
        The standard deviation of the Gaussian kernels. By default, chosen by three-fold cross-validation.
    basis : int, default=200
        The maximum number of kernel centres (`n_centers`), which are target rows. The coefficients are non-negative,
        so the ratio needs centres in the tail of the target's distribution.

    Attributes
    ----------
    weights_ : ndarray of shape (n_source_samples,)
    bandwidth_ : float

    Examples
    --------
    >>> KLIEP(bandwidth=1).fit([[0], [9]] * 2, [[0], [9], [9], [9]]).weights_.round(1)
    array([0.5, 1.5, 0.5, 1.5])

    References
    ----------
    Sugiyama, Nakajima, Kashima, von Bünau and Kawanabe, "Direct importance estimation with model selection and its
    application to covariate shift adaptation", NIPS 2007.
    """

    config_name: ClassVar[str] = "kliep"
    basis: Annotated[int, require_integer(3, MAX_BASIS)] = 200

    def _solve_coefficients(self, kernels: _PerDomain, penalties: list[float], is_final: bool) -> Array:
        normalizers = kernels.source.mean(axis=0) + _EPSILON
        densities = np.ascontiguousarray(kernels.target / normalizers + _EPSILON)
        return (_fit_mixture_weights(densities, 0.002 if is_final else 0.005) / normalizers)[:, None]

    def _compute_losses(self, ratios: _PerDomain) -> _PerDomain:
        return _PerDomain(ratios.source, -np.log(ratios.target + _EPSILON))


@compile_kernel
def _fit_mixture_weights(densities: Array, tolerance: float) -> Array:
    """Return the weights of the columns that maximise the rows' mean log density, to within `tolerance`."""
    weights = np.full(densities.shape[1], 1 / densities.shape[1])
    for _ in range(_MAX_EM_ITERATIONS):
        gradient = 1 / (densities @ weights) @ densities / len(densities)
        if gradient.max() < 1 + tolerance:
            break
        weights = np.maximum(weights * gradient * np.minimum(gradient, 2) ** 0.9, _EPSILON)  # nearly twice EM's step
        weights /= weights.sum()
    return weights


class ULSIF(_KernelRatioEstimator):
    """Importance weights by unconstrained least-squares fitting (uLSIF).

    Parameters
    ----------
    random_state, bandwidth
        As in `KLIEP`.
    basis : int, default=100
        The maximum number of kernel centres (`n_centers`), which are target rows.
    penalty : float, optional
        The L2 penalty on the coefficients. By default, chosen with the bandwidth.
    clip : {"ratio", "coefficients"}, default="ratio"
        Which negative values are set to 0. The published method clips the coefficients.

    Attributes
    ----------
    weights_ : ndarray of shape (n_source_samples,)
    bandwidth_, penalty_ : float

    Examples
    --------
    >>> ULSIF(bandwidth=1, penalty=1e-3).fit([[0], [9]] * 2, [[0], [9], [9], [9]]).weights_.round(1)
    array([0.5, 1.5, 0.5, 1.5])

    References
    ----------
    Kanamori, Hido and Sugiyama, "A least-squares approach to direct importance estimation", JMLR, 2009.
    """

    config_name: ClassVar[str] = "ulsif"
    penalty: PositiveFloat | None = None
    clip: Literal["ratio", "coefficients"] = "ratio"

    def _get_penalties(self) -> list[float]:
        return [self.penalty] if self.penalty else [1.0, 0.1, 0.01, 0.001, 0.0001]

    def _solve_coefficients(self, kernels: _PerDomain, penalties: list[float], is_final: bool) -> Array:
        second_moments = kernels.source.T @ kernels.source / len(kernels.source)
        target_means = kernels.target.mean(axis=0)
        identity = np.eye(len(target_means))
        solutions = [np.linalg.solve(second_moments + penalty * identity, target_means) for penalty in penalties]
        coefficients = np.transpose(solutions)
        return coefficients if self.clip == "ratio" else coefficients.clip(min=0)

    def _compute_losses(self, ratios: _PerDomain) -> _PerDomain:
        return _PerDomain(ratios.source**2 / 2, -ratios.target)
