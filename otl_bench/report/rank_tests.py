"""Friedman's test, the post-hoc tests and the critical-difference diagram of a comparison."""

from itertools import combinations
from typing import NamedTuple

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.ranking import (
    compute_differences,
    compute_min_task_count,
    find_cliques,
    run_control_tests,
    run_friedman_test,
    run_wilcoxon_tests,
)
from otl_bench.evaluation.statistics import SIGNIFICANCE_LEVEL
from otl_bench.report.figures import RankDiagram
from otl_bench.report.notes import format_count
from otl_bench.report.rank_summary import RankSummary
from otl_bench.report.table import Column, Table, build_text_columns, build_values


class RankTests(NamedTuple):
    notes: list[str]
    table: Table
    diagrams: list[RankDiagram]  # none with fewer than two ranked algorithms
    advice: str = ""


def build_rank_tests(rank_summary: RankSummary, control: str | None = None) -> RankTests:
    """Test every pair of algorithms, or only the pairs with `control`, which must be ranked."""
    labels = rank_summary.ranked_labels
    n_tasks = len(rank_summary.tasks)
    columns = [*build_text_columns("Algorithm", "Against"), *map(Column, ["Wins", "Ties", "Losses", "Adjusted p"])]
    method = f"exact tests of the rank sums against {control}" if control else "Wilcoxon signed-rank tests"
    name = "control-tests" if control else "pairwise-tests"
    table = Table(name, method[0].upper() + method[1:], columns + build_text_columns("Significant"))
    if len(labels) < 2:
        return RankTests(["No test is run: fewer than two algorithms have a value on every task."], table, [])
    order = sorted(range(len(labels)), key=lambda index: rank_summary.average_ranks[labels[index]])
    warnings = []
    cliques = [(0, len(order) - 1)]
    if control:
        notes = [_run_friedman_test(rank_summary)[0]] if len(labels) > 2 else []
        first = labels.index(control)
        adjusted = run_control_tests(rank_summary.losses, first)
        differing = {index for index, p_value in adjusted.items() if p_value < SIGNIFICANCE_LEVEL}
        for second in filter(adjusted.__contains__, order):
            _add_pair(table, rank_summary, first, second, adjusted[second], second in differing)
        positions = [position for position, index in enumerate(order) if index not in differing]
        cliques = [(positions[0], positions[-1])] * (len(positions) > 1)
    elif n_tasks < compute_min_task_count():
        warnings.append("Too few tasks to test")
        notes = [f"Too few tasks to test: no difference can be significant on fewer than {compute_min_task_count()}."]
    else:
        p_values = run_wilcoxon_tests(rank_summary.losses)
        notes, ranks_differ = _run_omnibus_test(rank_summary)
        significant_pairs = {
            pair for pair, p_value in p_values.items() if ranks_differ and p_value < SIGNIFICANCE_LEVEL
        }
        cliques = find_cliques(order, significant_pairs)
        if n_tasks < (required := compute_min_task_count(len(p_values))):
            warnings.append("Too few tasks to test so many pairs")
            notes.append(
                f"Too few tasks to test {len(p_values)} pairs: after Holm's correction, none can be significant on "
                f"fewer than {required} tasks."
            )
        for first, second in combinations(order, 2):
            pair = min(first, second), max(first, second)
            _add_pair(table, rank_summary, first, second, p_values[pair], pair in significant_pairs)
    table.notes = [
        f"Two-sided tests over the tasks' means, with Holm's correction, at level {SIGNIFICANCE_LEVEL}.",
        *notes,
    ]
    advice = "With `--control NAME`, one algorithm is tested against each other one, which needs fewer tasks." * bool(
        warnings
    )
    if unranked_count := len(rank_summary.labels) - len(labels):
        warnings.append(f"Not ranked, for lack of values: {unranked_count} of {len(rank_summary.labels)} algorithms")
    caption = (
        f"Critical-difference diagram of {METRICS[rank_summary.metric].title} on {format_count(n_tasks, 'task')}. "
        f"A bar joins algorithms that are not significantly different{f' from {control}' if control else ''} "
        f"({method}, Holm's correction, level {SIGNIFICANCE_LEVEL})"
    )
    ranks = {labels[index]: rank_summary.average_ranks[labels[index]] for index in order}
    diagram = RankDiagram("critical-difference", caption, ranks, cliques, "\n".join(warnings))
    return RankTests(notes, table, [diagram], advice)


def _run_omnibus_test(rank_summary: RankSummary) -> tuple[list[str], bool]:
    """Return the notes on Friedman's test, and whether pairwise tests may follow it."""
    if len(rank_summary.ranked_labels) == 2:
        return ["With two algorithms, the Wilcoxon signed-rank test replaces Friedman's test."], True
    note, ranks_differ = _run_friedman_test(rank_summary)
    if ranks_differ:
        return [f"{note} The average ranks differ significantly."], True
    return [f"{note} The average ranks do not differ significantly, so no pair counts as significant."], False


def _run_friedman_test(rank_summary: RankSummary) -> tuple[str, bool]:
    result = run_friedman_test(rank_summary.losses)
    degrees_of_freedom = len(rank_summary.ranked_labels) - 1
    note = f"Friedman's test: χ²({degrees_of_freedom}) = {result.statistic:.2f}, p = {result.p_value:.3g}."
    return note, result.p_value < SIGNIFICANCE_LEVEL


def _add_pair(
    table: Table, rank_summary: RankSummary, first: int, second: int, p_value: float, is_significant: bool
) -> None:
    differences = compute_differences(rank_summary.losses[:, first], rank_summary.losses[:, second])
    counts = (differences < 0).sum(), (differences == 0).sum(), (differences > 0).sum()
    labels = rank_summary.ranked_labels[first], rank_summary.ranked_labels[second]
    table.rows.append(build_values(*labels, *counts, f"{p_value:.3g}", "yes" if is_significant else "no"))
