"""Ranks and rank tests across tasks. `losses` has a row for each task and a column for each algorithm."""

import math
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from otl_bench.evaluation.statistics import SIGNIFICANCE_LEVEL, adjust_holm

_TIE_DECIMALS = 10  # means that differ only by the order of their summation are ties


class FriedmanResult(NamedTuple):
    statistic: float
    p_value: float


def compute_differences(first: np.ndarray | float, second: np.ndarray | float) -> np.ndarray:
    """Return `first - second`, with rounding error removed so that ties are exactly 0."""
    magnitude = max(np.nanmax(np.abs(values), initial=0) for values in (first, second))
    leading_zeros = -math.ceil(math.log10(magnitude)) if 0 < magnitude < 1 else 0  # an error may be in any unit
    return np.round(np.subtract(first, second), _TIE_DECIMALS + leading_zeros)


def find_lowest(losses: dict[str, float]) -> list[str]:
    lowest = min(losses.values(), default=0.0)
    return [label for label, loss in losses.items() if compute_differences(loss, lowest) == 0]


def compute_ranks(losses: np.ndarray) -> np.ndarray:
    """Return ranks from 1 within each task. Ties share their mean rank."""
    signs = np.sign(compute_differences(losses[:, :, None], losses[:, None, :]))
    return (signs.sum(axis=2) + losses.shape[1] + 1) / 2


def compute_min_task_count(n_pairs: int = 1) -> int:
    """Return the fewest tasks on which one of `n_pairs` Holm-corrected Wilcoxon tests can be significant."""
    return math.floor(math.log2(2 * n_pairs / SIGNIFICANCE_LEVEL)) + 1


def run_friedman_test(losses: np.ndarray) -> FriedmanResult:
    """Test whether three or more algorithms have equal average ranks."""
    from scipy.stats import friedmanchisquare  # slow to import, and only `compare` needs it

    ranks = compute_ranks(losses)
    if (ranks == ranks[0, 0]).all():
        return FriedmanResult(0.0, 1.0)
    result = friedmanchisquare(*ranks.T)
    return FriedmanResult(float(result.statistic), float(result.pvalue))


def run_wilcoxon_tests(losses: np.ndarray) -> dict[tuple[int, int], float]:
    """Return the Holm-adjusted p-value of a two-sided signed-rank test for each pair of columns."""
    from scipy.stats import wilcoxon

    p_values = {}
    for first, second in combinations(range(losses.shape[1]), 2):
        differences = compute_differences(losses[:, first], losses[:, second])
        nonzero = differences[differences != 0]
        p_values[first, second] = float(wilcoxon(nonzero).pvalue) if len(nonzero) > 1 else 1.0
    return adjust_holm(p_values)


def run_control_tests(losses: np.ndarray, control: int) -> dict[int, float]:
    """Return the Holm-adjusted p-value of the difference between the rank sums of `control` and of each other column.

    The test is two-sided and exact (Eisinga, Heskes, Pelzer and Te Grotenhuis, BMC Bioinformatics, 2017). Half a rank
    from a tie is dropped, which is conservative.
    """
    n_tasks, n_algorithms = losses.shape
    differences = abs(np.arange(1 - n_algorithms, n_algorithms))  # of two distinct ranks
    task_distribution = (differences > 0) * (n_algorithms - differences) / (n_algorithms * (n_algorithms - 1))
    distribution = reduce(np.convolve, [task_distribution] * n_tasks)
    magnitudes = abs(np.arange(len(distribution)) - len(distribution) // 2)
    rank_sums = compute_ranks(losses).sum(axis=0)
    observed = {
        index: int(abs(total - rank_sums[control])) for index, total in enumerate(rank_sums) if index != control
    }
    return adjust_holm({index: float(distribution[magnitudes >= value].sum()) for index, value in observed.items()})


def find_cliques(order: list[int], significant_pairs: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the first and last position of each maximal span of `order` that contains no significant pair."""
    cliques: list[tuple[int, int]] = []
    for start in range(len(order)):
        end = start
        while end + 1 < len(order) and significant_pairs.isdisjoint(combinations(sorted(order[start : end + 2]), 2)):
            end += 1
        if end > start and (not cliques or end > cliques[-1][1]):
            cliques.append((start, end))
    return cliques
