"""Friedman's test, pairwise Wilcoxon tests and the critical-difference diagram of a comparison."""

from typing import NamedTuple

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.ranking import (
    compute_differences,
    compute_min_task_count,
    find_cliques,
    run_friedman_test,
    run_wilcoxon_tests,
)
from otl_bench.evaluation.statistics import SIGNIFICANCE_LEVEL
from otl_bench.report.figures import RankDiagram
from otl_bench.report.notes import format_count
from otl_bench.report.standings import Standings
from otl_bench.report.table import Column, Table, build_text_columns, build_values


class RankTests(NamedTuple):
    notes: list[str]
    pairwise_table: Table
    diagrams: list[RankDiagram]  # none with fewer than two ranked algorithms


def build_rank_tests(standings: Standings) -> RankTests:
    labels = standings.ranked_labels
    n_tasks = len(standings.tasks)
    columns = [*build_text_columns("Algorithm", "Against"), *map(Column, ["Wins", "Ties", "Losses", "Adjusted p"])]
    table = Table("pairwise-tests", "Wilcoxon signed-rank tests", columns + build_text_columns("Significant"))
    if len(labels) < 2:
        return RankTests(["No test is run: fewer than two algorithms have a value on every task."], table, [])
    order = sorted(range(len(labels)), key=lambda index: standings.average_ranks[labels[index]])
    warnings = []
    significant_pairs: set[tuple[int, int]] = set()
    if n_tasks < compute_min_task_count():
        warnings.append("Too few tasks to test")
        notes = [f"Too few tasks to test: no difference can be significant on fewer than {compute_min_task_count()}."]
    else:
        p_values = run_wilcoxon_tests(standings.losses)
        notes, ranks_differ = _run_omnibus_test(standings)
        if ranks_differ:
            significant_pairs = {pair for pair, p_value in p_values.items() if p_value < SIGNIFICANCE_LEVEL}
        if n_tasks < (required := compute_min_task_count(len(p_values))):
            warnings.append("Too few tasks to test so many pairs")
            notes.append(
                f"Too few tasks to test {len(p_values)} pairs: after Holm's correction, none can be significant on "
                f"fewer than {required} tasks."
            )
        _fill_pairwise_table(table, standings, order, p_values, significant_pairs)
        table.notes += notes
    if unranked_count := len(standings.labels) - len(labels):
        warnings.append(f"Not ranked, for lack of values: {unranked_count} of {len(standings.labels)} algorithms")
    caption = (
        f"Critical-difference diagram of {METRICS[standings.metric].title} on {format_count(n_tasks, 'task')}. "
        "A bar joins algorithms that are not significantly different "
        f"(Wilcoxon signed-rank tests, Holm's correction, level {SIGNIFICANCE_LEVEL})"
    )
    ranks = {labels[index]: standings.average_ranks[labels[index]] for index in order}
    cliques = find_cliques(order, significant_pairs)
    return RankTests(notes, table, [RankDiagram("critical-difference", caption, ranks, cliques, "\n".join(warnings))])


def _run_omnibus_test(standings: Standings) -> tuple[list[str], bool]:
    """Return the notes on Friedman's test, and whether pairwise tests may follow it."""
    n_algorithms = len(standings.ranked_labels)
    if n_algorithms == 2:
        return ["With two algorithms, the Wilcoxon signed-rank test replaces Friedman's test."], True
    result = run_friedman_test(standings.losses)
    note = f"Friedman's test: χ²({n_algorithms - 1}) = {result.statistic:.2f}, p = {result.p_value:.3g}."
    if result.p_value < SIGNIFICANCE_LEVEL:
        return [f"{note} The average ranks differ significantly."], True
    return [f"{note} The average ranks do not differ significantly, so no pair counts as significant."], False


def _fill_pairwise_table(
    table: Table,
    standings: Standings,
    order: list[int],
    p_values: dict[tuple[int, int], float],
    significant_pairs: set[tuple[int, int]],
) -> None:
    labels = standings.ranked_labels
    for position, first in enumerate(order):
        for second in order[position + 1 :]:
            pair = min(first, second), max(first, second)
            differences = compute_differences(standings.losses[:, first], standings.losses[:, second])
            counts = (differences < 0).sum(), (differences == 0).sum(), (differences > 0).sum()
            significance = "yes" if pair in significant_pairs else "no"
            table.rows.append(
                build_values(labels[first], labels[second], *counts, f"{p_values[pair]:.3g}", significance)
            )
    table.notes.append(f"Two-sided tests over the tasks' means, with Holm's correction, at level {SIGNIFICANCE_LEVEL}.")
