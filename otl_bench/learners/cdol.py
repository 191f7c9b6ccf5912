"""CDOL: HomOTL-I on a drifting stream, whose own past is the source."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from otl_bench._numeric.primitives import UNLABELED, get_predicted_classes
from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, Frozen, PassiveAggressive
from otl_bench.learners.hedge import PROJECTIONS, Hedge
from otl_bench.learners.pa_family import WHOLE_ROW, PABase
from otl_bench.learners.sources import Sources
from otl_bench.learners.warmup import find_labeled_prefix
from otl_bench.registry import SourceMode


class _DriftingPair:
    """Hedge over a frozen old model and a new one. Two more learners, of different ages, detect a drift."""

    accepts_unlabeled = True

    def __init__(self, create_learner: Callable[[], PassiveAggressive], period: int) -> None:
        self.create_learner = create_learner
        self.period = self.remaining_count = period
        self.older, self.newer = create_learner(), create_learner()
        self.excess_mistakes = 0  # of the older learner over the newer one, in this period
        self._restart_pair(Frozen(create_learner().function))
        self.hedge.losses[0] = math.inf  # there is no old model yet

    def run(self, rows: Rows, labels: Array) -> Array:
        if not len(labels):
            return self.hedge.run(rows, labels)
        scores, start = [], 0
        while start < len(rows):
            labeled_indices, length = find_labeled_prefix(labels[start : start + 4 * self.period], self.remaining_count)
            block, block_labels = Rows(rows[start : start + length].copy_matrix()), labels[start : start + length]
            scores.append(self.hedge.run(block, block_labels))
            for learner, sign in (self.older, 1), (self.newer, -1):
                is_mistake = get_predicted_classes(learner.run(block, block_labels)) != block_labels
                self.excess_mistakes += sign * int(np.count_nonzero(is_mistake & (block_labels != UNLABELED)))
            self.remaining_count -= len(labeled_indices)
            if not self.remaining_count:
                self._end_period()
            start += length
        return np.concatenate(scores)

    def _end_period(self) -> None:
        if self.excess_mistakes > 0:
            old_loss, new_loss = self.hedge.losses
            self._restart_pair(Frozen(self.learner.function) if new_loss < old_loss else self.hedge.experts[0])
        self.older, self.newer = self.newer, self.create_learner()
        self.excess_mistakes, self.remaining_count = 0, self.period

    def _restart_pair(self, old_model: Expert) -> None:
        self.learner = self.create_learner()
        self.hedge = Hedge([old_model, self.learner], PROJECTIONS, beta=math.exp(-0.5), horizon=None)


class CDOL(PABase, OnlineClassifier):
    """Weighted mean of a drifting stream's old PA model and a new one.

    The new model restarts when, over one period, a learner that started with the period makes fewer mistakes than one
    that started a period earlier. It needs no source; `fit` takes its rows as the stream's past, in the order given.

    Parameters
    ----------
    C : float, default=5.0
        The upper bound on a PA step.
    kernel : {"linear", "gaussian"}, default="gaussian"
    sigma : float, default=8.0
        As in `PA`.
    period : int, default=30
        The number of labels between two tests for a drift.

    Examples
    --------
    >>> model = CDOL(kernel="linear", period=5).partial_fit([[1], [-1]] * 20, [1, -1] * 20)
    >>> model.partial_fit([[1], [-1]] * 5, [-1, 1] * 5).predict([[1]])
    array([-1])

    References
    ----------
    Zhao, Hoi, Wang and Li. Online Transfer Learning. Artificial Intelligence, 2014.
    """

    config_name: ClassVar[str] = "CDOL"
    source_mode: ClassVar[SourceMode] = "pretrain"
    two_classes_only: ClassVar[bool] = True
    parameters_per_feature: ClassVar[int] = 4
    kernel: Literal["linear", "gaussian"] = "gaussian"
    sigma: PositiveFloat = 8.0
    period: PositiveInt = 30

    def build(self, sources: Sources | None) -> Expert:
        expert = _DriftingPair(partial(self.create_pa_expert, WHOLE_ROW), self.period)
        if sources:
            expert.run(*sources.pooled.resample_rows(shuffle=False, seed=0))
        return expert
