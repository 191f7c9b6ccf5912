"""PA with the ε-insensitive loss, and the transfer algorithms that are built on it."""

from dataclasses import replace
from typing import ClassVar

from otl_bench._numeric.rows import Array
from otl_bench._utils.parameters import Fraction, NonNegativeFloat, PositiveFloat, PositiveInt
from otl_bench.learners.experts import Expert, Frozen
from otl_bench.learners.hedge import SCORES, Hedge
from otl_bench.learners.label_scaling import RunningStandardized, Standardized, measure_labels
from otl_bench.learners.pa_family import WHOLE_ROW, PABase, TransferBase
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import Source, Sources
from otl_bench.registry import SourceMode


class _PARegressorBase(PABase, OnlineRegressor):
    C: PositiveFloat = 0.03
    epsilon: NonNegativeFloat = 0.1
    scale_labels: bool = True

    def _standardize_labels(self, source: Source) -> tuple[Source, float, float]:
        """Return `source` with the labels that PA gets, and the mean and the deviation that convert them back."""
        mean, deviation = measure_labels(source.labels) if self.scale_labels else (0.0, 1.0)
        deviation = deviation or 1.0
        return replace(source, labels=(source.labels - mean) / deviation), mean, deviation

    def _create_target_expert(self, initial_prediction: float) -> Expert:
        expert = self.create_pa_expert(WHOLE_ROW)
        return RunningStandardized(expert, initial_prediction) if self.scale_labels else expert


class PARegressor(_PARegressorBase):
    """Passive-aggressive regression (PA-I) on the target alone.

    It has no bias term. `fit` is one epoch over the rows in the order given.

    Parameters
    ----------
    C : float, default=0.03
        The upper bound on a PA step.
    epsilon : float, default=0.1
        An error up to this size causes no update.
    scale_labels : bool, default=True
        Whether PA learns the labels' z-scores, by the labels so far. `C` and `epsilon` then suit any unit and offset.
    kernel, sigma
        As in `PA`.

    Examples
    --------
    >>> PARegressor(C=10, epsilon=0, scale_labels=False).prequential([[1], [2], [3]], [2, 4, 6])
    array([0., 4., 6.])

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer. Online Passive-Aggressive Algorithms. JMLR, 2006. Section 5.
    """

    config_name: ClassVar[str] = "PA"
    source_mode: ClassVar[SourceMode] = "pretrain"

    def build(self, sources: Sources | None) -> Expert:
        expert = self._create_target_expert(self.initial_prediction_)
        if sources:
            expert.run(*sources.pooled.resample_rows(shuffle=False, seed=0))
        return expert


class SourceOnlyRegressor(_PARegressorBase, TransferBase):
    """An averaged PA regression on the pooled sources, never updated.

    Parameters
    ----------
    C, epsilon, scale_labels, kernel, sigma, columns, shuffle, random_state
        As in `PAIORegressor`.

    Examples
    --------
    >>> model = SourceOnlyRegressor().fit([[-1], [1]] * 500, [10, 30] * 500)
    >>> model.prequential([[1], [1]], [50, 50]).round()
    array([29., 29.])

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer. Online Passive-Aggressive Algorithms. JMLR, 2006. Section 5.
    """

    config_name: ClassVar[str] = "SourceOnly"

    def build(self, sources: Sources | None) -> Expert:
        source, *moments = self._standardize_labels(self.required(sources).pooled)
        return Standardized(Frozen(self.source_function(source)), *moments)


class PAIORegressor(_PARegressorBase, TransferBase):
    """PA regression initialised with the model of the pooled sources.

    Parameters
    ----------
    C, epsilon, kernel, sigma
        As in `PARegressor`.
    scale_labels : bool, default=True
        Whether PA learns the labels' z-scores, by the sources.
    columns, shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> model = PAIORegressor(C=1).fit([[-1], [1]] * 500, [10, 30] * 500)
    >>> model.prequential([[1], [1]], [50, 50]).round()
    array([29., 39.])

    References
    ----------
    Zhao and Hoi. OTL: A Framework of Online Transfer Learning. ICML, 2010.
    """

    config_name: ClassVar[str] = "PAIO"
    source_mode: ClassVar[SourceMode] = "each_if_heterogeneous"
    target_only_name: ClassVar[str] = "PA"

    def build(self, sources: Sources | None) -> Expert:
        source, *moments = self._standardize_labels(self.required(sources).pooled)
        return Standardized(self.create_initialized_expert(source), *moments)


class HomOTLMSRegressor(_PARegressorBase, TransferBase):
    """Exponentially weighted mean of each source's frozen model and a target PA.

    After each label, an expert's weight is multiplied by β to the power of its squared error, which is at most 16.

    Parameters
    ----------
    C, epsilon, kernel, sigma, columns, shuffle, random_state
        As in `PAIORegressor`.
    scale_labels : bool, default=True
        Whether each expert learns z-scores by its own labels, and the errors are in the sources' standard deviations.
    beta, horizon
        As in `HomOTLMS`.

    Examples
    --------
    >>> X, y = [[-1], [1]] * 500, [10, 30] * 250 + [30, 10] * 250
    >>> model = HomOTLMSRegressor(beta=0.01).fit(X, y, domain=["rising"] * 500 + ["falling"] * 500)
    >>> model.partial_fit([[1], [-1]], [30, 10]).source_weights_.round(1)
    array([[0.3, 0.3],
           [1. , 0. ]])

    References
    ----------
    Wu et al. Online Transfer Learning with Multiple Homogeneous or Heterogeneous Sources. TKDE, 2017. Algorithm 1.
    Cesa-Bianchi and Lugosi. Prediction, Learning, and Games. 2006. Section 2.1.
    """

    config_name: ClassVar[str] = "HomOTLMS"
    target_only_name: ClassVar[str] = "PA"
    beta: Fraction | None = None
    horizon: PositiveInt | None = None

    def build(self, sources: Sources | None) -> Expert:
        sources = self.required(sources)
        self.sources_ = [source.name for source in sources.each]
        _, mean, deviation = self._standardize_labels(sources.pooled)
        experts: list[Expert] = []
        for source, source_mean, source_deviation in map(self._standardize_labels, sources.each):
            moments = (source_mean - mean) / deviation, source_deviation / deviation
            experts.append(Standardized(Frozen(self.source_function(source)), *moments))
        self._hedge = Hedge([*experts, self._create_target_expert(0.0)], SCORES, self.beta, self.horizon)
        return Standardized(self._hedge, mean, deviation)

    @property
    def source_weights_(self) -> Array:
        """The weight of each source at each row of the last call. The target PA has the remainder."""
        return self._select_prediction_events(self._hedge.history)[:, :-1]
