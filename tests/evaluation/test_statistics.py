import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from otl_bench.evaluation.ranking import (
    compute_min_task_count,
    compute_ranks,
    find_cliques,
    run_friedman_test,
    run_wilcoxon_tests,
)
from otl_bench.evaluation.statistics import adjust_holm, compute_confidence_interval, compute_paired_p_value

seeds = st.integers(0, 10**6)


@given(seeds)
def test_t_statistics_agree_with_scipy(seed):
    first, second = np.random.RandomState(seed).normal(size=(2, 20))
    assert compute_paired_p_value(first, second) == pytest.approx(scipy.stats.ttest_rel(first, second).pvalue)
    assert compute_confidence_interval(first) == pytest.approx(scipy.stats.ttest_1samp(first, 0).confidence_interval())


def test_constant_differences_have_a_p_value():
    assert compute_paired_p_value(np.ones(5), np.ones(5)) == 1
    assert compute_paired_p_value(np.ones(5), np.zeros(5)) == 0


def test_holms_correction():
    adjusted = adjust_holm({"a": 0.04, "b": 0.01, "c": 0.03, "d": 0.9})
    assert adjusted == pytest.approx({"b": 0.04, "c": 0.09, "a": 0.09, "d": 0.9})


@given(seeds)
def test_ranks_and_friedmans_test_agree_with_scipy_in_spite_of_rounding_error(seed):
    rng = np.random.RandomState(seed)
    exact = rng.randint(4, size=(10, 5)) / 10
    losses = exact + 1e-15 * rng.normal(size=exact.shape)
    np.testing.assert_array_equal(compute_ranks(losses), scipy.stats.rankdata(exact, axis=1))
    assert run_friedman_test(losses) == pytest.approx(tuple(scipy.stats.friedmanchisquare(*exact.T)))


def test_identical_algorithms_do_not_differ():
    assert run_friedman_test(np.ones((8, 3))).p_value == 1
    assert run_wilcoxon_tests(np.ones((8, 2))) == {(0, 1): 1}


@pytest.mark.parametrize(("n_algorithms", "n_pairs"), [(2, 1), (3, 3), (5, 10)])
def test_the_minimum_task_count_is_where_a_clean_sweep_becomes_significant(n_algorithms, n_pairs):
    n_tasks = compute_min_task_count(n_pairs)
    losses = np.outer(np.arange(1, n_tasks + 1), np.arange(n_algorithms))
    assert list(run_wilcoxon_tests(losses).values()) == pytest.approx([n_pairs * 2 / 2**n_tasks] * n_pairs)
    assert max(run_wilcoxon_tests(losses).values()) < 0.05 <= min(run_wilcoxon_tests(losses[1:]).values())


def test_cliques_are_maximal_and_hold_no_significant_pair():
    assert find_cliques([3, 1, 0, 2], set()) == [(0, 3)]
    assert find_cliques([3, 1, 0, 2], {(0, 3), (2, 3)}) == [(0, 1), (1, 3)]
    assert find_cliques([3, 1, 0, 2], {(0, 1)}) == [(0, 1), (2, 3)]
    assert find_cliques([0, 1], {(0, 1)}) == []
