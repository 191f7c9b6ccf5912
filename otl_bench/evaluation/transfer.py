"""What the sources add: a learner against itself without sources, and against itself frozen on the sources."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from otl_bench.evaluation.metrics import Metric
from otl_bench.evaluation.outcomes import Outcomes
from otl_bench.evaluation.ranking import compute_differences
from otl_bench.evaluation.statistics import compute_confidence_interval

EARLY_ROWS = 100
BLOCK_COUNT = 10
_WINDOW_COUNT = 200


class StreamProfile(NamedTuple):
    """What the comparison needs of one run. Its size does not depend on the length of the stream."""

    # A row for the early part and one for the whole stream: the metric, then its pseudo-values, if any.
    values: np.ndarray
    window_costs: np.ndarray  # the losses in windows of equal size, of which the first opens the stream
    label_counts: np.ndarray  # the labels that have arrived in the middle of each window


class Gain(NamedTuple):
    """By how much a metric is better than that of a reference, with the 95% confidence interval."""

    mean: float
    interval: tuple[float, float] | None

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies on that side of 0, and otherwise 0."""
        low, high = self.interval or (0, 0)
        return (low > 0) - (high < 0)


class LabelEquivalent(NamedTuple):
    label_count: float
    is_lower_bound: bool


def count_early_rows(n_rows: int) -> int:
    return min(EARLY_ROWS, math.ceil(n_rows / 2))


def compute_profile(outcomes: Outcomes, metric: Metric, with_blocks: bool) -> StreamProfile:
    """`with_blocks` adds the pseudo-values, for a stream without independent replicates."""
    parts = outcomes.select_rows(np.arange(count_early_rows(outcomes.n_rows))), outcomes
    values = [[metric.function(part), *(_compute_pseudo_values(part, metric) if with_blocks else ())] for part in parts]
    starts, stops = _build_windows(outcomes.n_rows)
    totals = np.cumulative_sum(outcomes.losses, include_initial=True)
    return StreamProfile(
        np.array(values, float), totals[stops] - totals[starts], outcomes.label_counts[(starts + stops) // 2]
    )


def estimate_gain(
    runs: Sequence[StreamProfile], references: Sequence[StreamProfile], metric: Metric, part: int
) -> Gain:
    """Compare paired runs on the early rows (`part` 0) or on all (1). The mean is NaN if the metric has no value."""
    values, reference_values = (np.array([run.values[part] for run in group]) for group in (runs, references))
    gains = metric.loss_sign * compute_differences(reference_values, values)
    mean = gains[:, 0].mean()
    samples = gains[:, 1:].mean(axis=0) if gains.shape[1] > 1 else gains[:, 0]
    interval = compute_confidence_interval(samples - samples.mean() + mean)
    return Gain(float(mean), interval if np.isfinite(samples).all() else None)


def estimate_label_equivalent(
    runs: Sequence[StreamProfile], target_only: Sequence[StreamProfile], frozen: Sequence[StreamProfile]
) -> LabelEquivalent | None:
    """Return the further labels after which `target_only` does as well in a window as `runs` do in their first.

    Both are measured against `frozen` on the same rows, since some parts of a stream are harder than others.
    Return None if no label arrives meanwhile.
    """
    costs, target_only_costs, frozen_costs = (
        np.mean([run.window_costs for run in group], axis=0) for group in (runs, target_only, frozen)
    )
    is_equal_or_better = compute_differences(target_only_costs - frozen_costs, costs[0] - frozen_costs[0]) <= 0
    label_counts = np.mean([run.label_counts for run in target_only], axis=0)
    if label_counts[-1] == label_counts[0]:
        return None
    index = is_equal_or_better.argmax() if is_equal_or_better.any() else -1
    return LabelEquivalent(float(label_counts[index] - label_counts[0]), not is_equal_or_better.any())


@lru_cache(maxsize=256)
def _build_windows(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts are spaced geometrically, as a learning curve flattens."""
    size = max(count_early_rows(n_rows), n_rows // BLOCK_COUNT)
    starts = np.unique(np.geomspace(1, n_rows - size + 1, _WINDOW_COUNT).round().astype(int)) - 1
    return starts, starts + size


def _compute_pseudo_values(outcomes: Outcomes, metric: Metric) -> list[float]:
    """Return the jackknife's pseudo-values, up to a constant. It leaves out blocks, as nearby rows are correlated."""
    if outcomes.n_rows < BLOCK_COUNT:
        return [math.nan] * BLOCK_COUNT
    blocks = np.arange(outcomes.n_rows) * BLOCK_COUNT // outcomes.n_rows
    pseudo_values = []
    for block in range(BLOCK_COUNT):
        remainder = outcomes.select_rows(np.flatnonzero(blocks != block))
        value = metric.function(remainder)
        scale = outcomes.n_rows / remainder.n_rows if metric.is_total else 1
        pseudo_values.append(math.nan if value is None else (1 - BLOCK_COUNT) * scale * value)
    return pseudo_values
