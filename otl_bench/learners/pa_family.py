"""The parameters and the building blocks of the algorithms that are based on PA."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.parameters import PositiveFloat, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import PassiveAggressive, ScoreFunction
from otl_bench.learners.kernel import GaussianFunction, GaussianKernel
from otl_bench.learners.linear import LinearFunction, View
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.sources import Source, SourceColumns

WHOLE_ROW: list[View] = [(None, 1.0)]


class PABase(OnlineLearner):
    """Base class of the classifiers and the regressors that use PA-I."""

    C: PositiveFloat = 5.0
    kernel: Literal["linear", "gaussian"] = "linear"
    sigma: PositiveFloat = 4.0

    def create_zero_function(self, views: Sequence[View], sigma: float | None = None) -> ScoreFunction:
        if self.kernel == "linear":
            return LinearFunction(self.n_features_in_, self.n_outputs_, views)
        return GaussianFunction(GaussianKernel(float(sigma or self.sigma), views), self.n_outputs_)

    def create_pa_expert(self, views: Sequence[View], sigma: float | None = None) -> PassiveAggressive:
        return PassiveAggressive(self.create_zero_function(views, sigma), self.C, self._get_epsilon())

    def _get_epsilon(self) -> float:
        """Only a regressor has the parameter."""
        return float(getattr(self, "epsilon", 0))


class TransferBase(PABase):
    """Base class of those that fit a PA model on a source."""

    columns: SourceColumns = None
    shuffle: bool = True
    random_state: Seed = 0

    def source_function(self, source: Source) -> ScoreFunction:
        """Fit a source model: one PA epoch, averaged over the models after every step."""
        rows, labels = source.resample_rows(self.shuffle, self.random_state)
        views = [(source.columns, 1.0)]
        _, steps = self.create_zero_function(views).run_pa_epoch(rows, labels, float(self.C), self._get_epsilon())
        averaged = self.create_zero_function(views)
        averaged.add_rows(rows, steps * (np.arange(len(rows), 0, -1) / len(rows))[:, None])
        return averaged

    def create_initialized_expert(self, source: Source) -> PassiveAggressive:
        """Return PA on the source's columns, starting from its model."""
        expert = self.create_pa_expert([(source.columns, 1.0)])
        expert.function.initialize_from(self.source_function(source), 1.0)
        return expert


class TransferLearner(TransferBase, OnlineClassifier):
    """Base class of the classifiers that fit a PA model on a source."""

    def get_uncovered_mask(self, feature_mask: Array | None) -> Array:
        """Return the mask of the target's columns that a source with `feature_mask` lacks."""
        return np.zeros(self.n_features_in_, bool) if feature_mask is None else ~feature_mask
