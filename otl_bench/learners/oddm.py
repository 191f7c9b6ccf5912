"""HomOTL-ODDM: Hedge over PA models in a subspace of each source, which follows the target's means."""

import math
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from otl_bench._numeric.jit import compile_vectorized
from otl_bench._numeric.primitives import NO_LABELS, get_entry, get_label, get_row_bounds, is_label
from otl_bench._numeric.rows import Array, RowArrays, Rows, convert_to_dense
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, PositiveInt, Seed, require_integer
from otl_bench.adaptation.joint import compute_class_sums, fit_joint_projection
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, PassiveAggressive
from otl_bench.learners.hedge import SCORES, Hedge
from otl_bench.learners.linear import FusedLinearExperts, LinearFunction
from otl_bench.learners.pa_family import WHOLE_ROW
from otl_bench.learners.sources import SourceColumns, Sources
from otl_bench.learners.warmup import WarmUp
from otl_bench.preprocessing.scaling import normalize_rows

MAX_FEATURES = 4096


class _Subspace(WritableArraysMixin):
    """The projection of one source. Row 0 of the sums and counts is over all classes."""

    def __init__(self, projection: Array, X: Array, labels: Array, n_classes: int, interval: int) -> None:
        self.projection, self.interval = projection, interval
        sums, counts = compute_class_sums(X, labels, n_classes)
        self.source_means, self.has_class = sums / np.maximum(counts, 1)[:, None], counts > 0
        self.target_sums, self.target_counts = np.zeros_like(sums), np.zeros_like(counts)

    def project_rows(self, rows: Rows, labels: Array) -> Array:
        projected = np.zeros((len(rows), self.projection.shape[1]))
        state = self.projection, self.source_means, self.has_class, self.target_sums, self.target_counts
        _project_stream(rows.arrays, rows.order, labels, *state, self.interval, projected)
        return projected


class _SourcePair:
    """A source's frozen model and a target PA, on rows of unit length. Without a subspace, on all columns."""

    accepts_unlabeled = True

    def __init__(self, subspace: _Subspace | None, rows: Rows, labels: Array, n_outputs: int, C: float) -> None:
        self.subspace = subspace
        source_rows = self._transform_rows(rows, NO_LABELS)
        function = LinearFunction(source_rows.n_features, n_outputs, WHOLE_ROW)
        PassiveAggressive(function, C).run(source_rows, labels)
        self.experts = FusedLinearExperts([function], C)

    def run(self, rows: Rows, labels: Array) -> Array:
        return self.experts.run(self._transform_rows(rows, labels), labels)

    def _transform_rows(self, rows: Rows, labels: Array) -> Rows:
        rows = Rows(normalize_rows(rows.copy_matrix()))
        return Rows(normalize_rows(self.subspace.project_rows(rows, labels))) if self.subspace else rows


@compile_vectorized
def _project_stream(
    X: RowArrays, order: Array, labels: Array, projection: Array, source_means: Array, has_class: Array,
    target_sums: Array, target_counts: Array, interval: int, projected: Array,
) -> None:  # fmt: skip
    for t in range(len(order)):
        label = get_label(labels, t)
        start, stop = get_row_bounds(X, order[t])
        for position in range(start, stop):
            feature, value = get_entry(X, order[t], position)
            for k in range(projection.shape[1]):
                projected[t, k] += value * projection[feature, k]
            if is_label(label):
                target_sums[0, feature] += value
                target_sums[1 + label, feature] += value
        if is_label(label):
            target_counts[0] += 1
            target_counts[1 + label] += 1
            if target_counts[0] % interval == 0:
                _shrink_projection(projection, source_means, has_class, target_sums, target_counts)


@compile_vectorized
def _shrink_projection(
    projection: Array, source_means: Array, has_class: Array, target_sums: Array, target_counts: Array
) -> None:
    """A ← (I + Σ δδᵀ)⁻¹A. The Sherman-Morrison formula gives that inverse as I − Σ uuᵀ, one δ at a time."""
    n_groups, n_features = source_means.shape
    factors, products = np.zeros((n_groups, n_features)), np.zeros((n_groups, projection.shape[1]))
    for group in range(n_groups):
        if has_class[group] and target_counts[group]:
            gap = source_means[group] - target_sums[group] / target_counts[group]
            solved = gap.copy()
            for earlier in range(group):
                solved -= factors[earlier] * np.sum(factors[earlier] * gap)
            scale = 1 / math.sqrt(1 + max(np.sum(solved * gap), 0.0))
            for j in range(n_features):
                factors[group, j] = solved[j] * scale
                for k in range(projection.shape[1]):
                    products[group, k] += factors[group, j] * projection[j, k]
    for j in range(n_features):
        for group in range(n_groups):
            for k in range(projection.shape[1]):
                projection[j, k] -= factors[group, j] * products[group, k]


class HomOTLODDM(OnlineClassifier):
    """Weighted vote of source and target PA models, in subspaces that keep adapting.

    Joint distribution adaptation (JDA) gives each source's subspace. It needs unlabelled target rows, and gets them as
    in `Adapted`: the warm-up rows are predicted without subspaces, and then learned again in them.

    Parameters
    ----------
    C : float, default=5.0
        The upper bound on a PA step.
    components, regularization, n_iterations : default=100, 0.1, 10
        JDA's number of dimensions, its λ, and its number of rounds of pseudo-labels.
    interval : int, default=10
        The number of labels between two updates of the subspaces.
    warmup : int, default=200
        The number of warm-up rows.
    horizon : int, optional
        The stream length T in β = √T/(√T + √ln 2). Without it, β is that of `HomOTLMS` for as many experts.
    columns, shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> model = HomOTLODDM(warmup=10).fit([[1, 0], [0, 1]] * 10, [1, -1] * 10)
    >>> model.prequential([[2, 0], [0, 2]] * 6, [1, -1] * 6)[-2:]
    array([ 1, -1])

    References
    ----------
    Du et al. Homogeneous online transfer learning with online distribution discrepancy minimization. arXiv:1912.13226.
    """

    config_name: ClassVar[str] = "HomOTL-ODDM"
    target_only_name: ClassVar[str] = "PA"
    C: PositiveFloat = 5.0
    components: PositiveInt = 100
    regularization: PositiveFloat = 0.1
    n_iterations: PositiveInt = 10
    interval: PositiveInt = 10
    warmup: Annotated[int, require_integer(10)] = 200
    horizon: PositiveInt | None = None
    columns: SourceColumns = None
    shuffle: bool = True
    random_state: Seed = 0

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        super().check_size(n_features, n_classes, n_sources)
        if n_features > MAX_FEATURES:
            raise ValueError(
                f"HomOTL-ODDM takes at most {MAX_FEATURES:,} columns, because it decomposes their covariance; found "
                f"{n_features:,}. Select fewer first, for example with the step fgm"
            )

    def build(self, sources: Sources | None) -> Expert:
        sources = self.required(sources).copy_if_borrowed()
        return WarmUp(self._create_vote(sources, None), self.warmup, partial(self._adapt_vote, sources))

    def _adapt_vote(self, sources: Sources, target: Rows, target_labels: Array) -> Expert:
        vote = self._create_vote(sources, normalize_rows(convert_to_dense(target.matrix)))
        vote.run(target, target_labels)
        return vote

    def _create_vote(self, sources: Sources, X_unlabeled: Array | None) -> Expert:
        pairs = []
        for source in sources.each:
            rows, labels = source.resample_rows(self.shuffle, self.random_state)
            subspace = None
            if X_unlabeled is not None:
                X = normalize_rows(convert_to_dense(rows.copy_matrix()))
                settings = self.components, self.regularization, self.n_iterations
                projection = fit_joint_projection(X, labels, X_unlabeled, *settings)
                subspace = _Subspace(projection, X, labels, self.n_classes_, self.interval)
            pairs.append(_SourcePair(subspace, rows, labels, self.n_outputs_, self.C))
        beta = self.horizon and 1 / (1 + math.sqrt(math.log(2) / self.horizon))
        return Hedge(pairs, SCORES, beta, None, n_experts=2 * len(pairs))
