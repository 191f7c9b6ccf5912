"""Transfer by the information bottleneck. It never uses the value of a target label."""

from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from otl_bench._numeric.primitives import NO_LABELS, get_predicted_classes
from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.parameters import PositiveFloat, require_integer
from otl_bench.learners.experts import Expert, Frozen
from otl_bench.learners.linear import LinearFunction
from otl_bench.learners.naive_bayes import sum_by_class
from otl_bench.learners.pa_family import WHOLE_ROW, TransferLearner
from otl_bench.learners.sources import Source, Sources
from otl_bench.learners.warmup import WarmUp
from otl_bench.preprocessing.scaling import divide_rows


class Bottleneck(TransferLearner):
    """Information-bottleneck clustering of word counts, without target labels.

    The source model predicts the warm-up rows, and gives their initial classes. They are then reassigned to minimise
    Σ KL(p(words | x) ‖ q(words | class of x)) − smoothing·Σ log q over the source and warm-up rows. Each later row gets
    the class of least divergence.

    Parameters
    ----------
    C, kernel, sigma, columns, shuffle, random_state
        Those of the source model, as in `SourceOnly`.
    warmup : int, default=200
        The number of warm-up rows. A row counts when the learner is updated with it.
    smoothing : float, default=0.002
        The additive smoothing (`alpha`) of each class's word distribution.

    Attributes
    ----------
    objective_ : list of float
        The objective after each iteration. Set after the warm-up.

    Examples
    --------
    >>> model = Bottleneck(warmup=10).fit([[1, 0, 0], [0, 1, 0]], ["a", "b"])
    >>> model.partial_fit([[1, 0, 1]] * 10, ["b"] * 10).predict([[0, 0, 1]]).tolist()
    ['a']

    References
    ----------
    Ling, Xue, Dai, Jiang, Yang and Yu, "Can Chinese web pages be classified with English data source?", WWW 2008.
    """

    config_name: ClassVar[str] = "Bottleneck"
    counts_only: ClassVar[bool] = True
    warmup: Annotated[int, require_integer(10)] = 200
    smoothing: PositiveFloat = 0.002

    def build(self, sources: Sources | None) -> Expert:
        pooled = self.required(sources).copy_if_borrowed().pooled
        unadapted = Frozen(self.source_function(pooled))
        return WarmUp(unadapted, self.warmup, partial(self._build_clustered_expert, pooled, unadapted))

    def _build_clustered_expert(self, source: Source, unadapted: Expert, target: Rows, _: Array) -> Expert:
        source_rows, source_labels = source.resample_rows(False, self.random_state)
        source_distributions = _convert_to_distributions(source_rows)
        target_distributions = _convert_to_distributions(target)
        n_classes = len(self.classes_)
        source_counts = self.smoothing + sum_by_class(Rows(source_distributions), source_labels, n_classes)
        entropy = -sum(xlogy(X.data, X.data).sum() for X in (source_distributions, target_distributions))
        assignments = get_predicted_classes(unadapted.run(target, NO_LABELS))
        self.objective_ = []
        while True:  # each iteration lowers the objective, so the loop terminates
            counts = source_counts + sum_by_class(Rows(target_distributions), assignments, n_classes)
            log_probabilities = np.log(counts / counts.sum(axis=0))
            self.objective_.append(float(-np.sum(counts * log_probabilities) - entropy))
            log_likelihoods = target_distributions @ log_probabilities
            is_improved = log_likelihoods.max(axis=1) > log_likelihoods[np.arange(len(target)), assignments] + 1e-12
            if not is_improved.any():
                break
            assignments = np.where(is_improved, log_likelihoods.argmax(axis=1), assignments)
        function = LinearFunction(self.n_features_in_, self.n_outputs_, WHOLE_ROW)
        function.weights[:] = np.diff(log_probabilities) if n_classes == 2 else log_probabilities
        return Frozen(function)


def _convert_to_distributions(rows: Rows) -> sp.csr_array:
    counts = sp.csr_array(rows.copy_matrix())
    return sp.csr_array(divide_rows(counts, counts.sum(axis=1)))
