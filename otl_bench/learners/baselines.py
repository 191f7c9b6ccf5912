"""The three PA baselines: the target alone, the sources alone, and one after the other."""

from typing import ClassVar

from otl_bench._numeric.rows import Array
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, Frozen
from otl_bench.learners.pa_family import WHOLE_ROW, PABase, TransferLearner
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode


class PA(PABase, OnlineClassifier):
    """Passive-aggressive learning (PA-I) on the target alone.

    It has no bias term. `fit` is one epoch over the rows in the order given.

    Parameters
    ----------
    C : float, default=5.0
        The upper bound on a PA step.
    kernel : {"linear", "gaussian"}, default="linear"
        The Gaussian kernel is exp(−‖x − z‖²/2σ²).
    sigma : float, default=4.0
        The bandwidth σ of the Gaussian kernel.

    Examples
    --------
    >>> PA().prequential([[1, 0], [0, 1], [0, 2]], [1, -1, -1])
    array([ 1,  1, -1])

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer. Online Passive-Aggressive Algorithms. JMLR, 2006.
    """

    config_name: ClassVar[str] = "PA"
    source_mode: ClassVar[SourceMode] = "pretrain"

    def build(self, sources: Sources | None) -> Expert:
        expert = self.create_pa_expert(WHOLE_ROW)
        if sources:
            expert.run(*sources.pooled.resample_rows(shuffle=False, seed=0))
        return expert

    @property
    def coef_(self) -> Array:
        """The weights, of shape (n_outputs, n_features). Only the linear kernel has them."""
        return self.expert_.function.weights.T  # type: ignore[attr-defined]


class SourceOnly(TransferLearner):
    """An averaged PA model of the pooled sources, never updated.

    Parameters
    ----------
    C, kernel, sigma, columns, shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> SourceOnly().fit([[1, 0], [0, 1]], ["a", "b"]).prequential([[2, 0], [2, 0]], ["b", "b"]).tolist()
    ['a', 'a']

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer. Online Passive-Aggressive Algorithms. JMLR, 2006.
    """

    config_name: ClassVar[str] = "SourceOnly"

    def build(self, sources: Sources | None) -> Expert:
        return Frozen(self.source_function(self.required(sources).pooled))


class PAIO(TransferLearner):
    """PA initialised with the model of the pooled sources.

    It uses only the columns that the sources cover.

    Parameters
    ----------
    C : float, default=5.0
        The upper bound on a PA step.
    kernel : {"linear", "gaussian"}, default="linear"
        The Gaussian kernel is exp(−‖x − z‖²/2σ²).
    sigma : float, default=4.0
        The bandwidth σ of the Gaussian kernel.
    columns : int, mask, list or dict, optional
        The columns that the sources cover: a count of leading columns, a boolean mask, or a list of indices, ranges
        and names. A dict has one selection for each source. The default is all columns.
    shuffle : bool, default=True
        Whether the source rows are shuffled before training.
    random_state : int or None, default=0
        The seed of that shuffle, and of the resampling by `sample_weight`.

    Examples
    --------
    >>> PAIO().fit([[1, 0], [0, 1]], ["a", "b"]).prequential([[2, 0], [2, 0]], ["b", "b"]).tolist()
    ['a', 'b']

    References
    ----------
    Zhao and Hoi. OTL: A Framework of Online Transfer Learning. ICML, 2010.
    """

    config_name: ClassVar[str] = "PAIO"
    source_mode: ClassVar[SourceMode] = "each_if_heterogeneous"
    target_only_name: ClassVar[str] = "PA"

    def build(self, sources: Sources | None) -> Expert:
        return self.create_initialized_expert(self.required(sources).pooled)
