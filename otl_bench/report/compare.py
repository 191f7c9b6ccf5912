"""Compare algorithms across the tasks of several experiments, with rank tests and a critical-difference diagram."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otl_bench._utils.files import acquire_lock
from otl_bench.errors import InputError, format_truncated_list, format_unknown_name_error
from otl_bench.evaluation.metrics import METRICS
from otl_bench.report import notes
from otl_bench.report.cells import get_trivial_rates, summarize_values
from otl_bench.report.contents import Contents
from otl_bench.report.document import Document, Section, write_document
from otl_bench.report.formats import format_terminal_tables
from otl_bench.report.rank_summary import (
    NOT_RUN,
    RankSummary,
    build_summary,
    choose_summary_metric,
    collect_task_results,
    format_headline,
    summarize_algorithm,
)
from otl_bench.report.rank_tests import build_rank_tests
from otl_bench.report.result_tables import build_trivial_rate_table
from otl_bench.report.table import Column, Table, Value, build_text_columns
from otl_bench.report.transfer import measure_effects
from otl_bench.results.experiment import (
    ExperimentResults,
    TrivialRates,
    find_experiments,
    get_finished_manifests,
    load_experiment,
)
from otl_bench.results.export import RUNS_FILE, format_csv_rows
from otl_bench.results.records import Manifest
from otl_bench.results.store import DATABASE, open_store


@dataclass(frozen=True)
class _Task:
    experiment: str
    name: str
    results: ExperimentResults


def write_comparison(
    directories: Sequence[Path], output_directory: Path, metric: str | None = None, control: str | None = None
) -> str:
    """Write the comparison of the experiments in `directories`, and return its text for the terminal.

    `metric` defaults to the first one of the first experiment that is not a duration, or to the relative RMSE if
    that one has the label's unit. With `control`, only the algorithm with that label is tested against each other one.
    """
    paths = find_experiments(directories)
    if (output_directory / DATABASE).exists() or (output_directory / RUNS_FILE).exists():
        raise InputError(f"--out {output_directory}: the comparison would replace a report; name a new directory")
    experiments = {}
    name_counts = Counter(path.resolve().name for path in paths)
    metric = metric or _choose_metric(paths[0])
    if metric in METRICS and not METRICS[metric].is_ranked:
        raise InputError(f"--metric: neither more nor less {metric} is better, so it ranks no algorithm")
    for path in paths:
        results = load_experiment(path, [metric], with_ablations=True)
        experiments[path.resolve().name if name_counts[path.resolve().name] == 1 else path.as_posix()] = results
    document = _build_document(output_directory.resolve().name, experiments, metric, control)
    with acquire_lock(output_directory / ".index.lock"):
        write_document(document, output_directory)
    return document.contents.terminal_text


def _choose_metric(directory: Path) -> str:
    with open_store(directory, read_only=True) as store:
        manifest = next(iter(get_finished_manifests(store).values()))
    metric = choose_summary_metric(manifest)
    return manifest.label_type.comparison_metric if METRICS[metric].has_label_unit and manifest.has_streams else metric


def _build_document(name: str, experiments: dict[str, ExperimentResults], metric: str, control: str | None) -> Document:
    tasks = {}
    task_results = {}
    trivial_rates: dict[str, dict[str, TrivialRates]] = {}  # by metric
    for experiment, results in experiments.items():
        for task, row in collect_task_results(results, metric, measure_effects(results)).items():
            title = task if task == experiment else f"{experiment}/{task}"
            tasks[title] = _Task(experiment, task, results)
            task_results[title] = row
            if rates := get_trivial_rates(results).get(task):
                trivial_rates.setdefault(results.manifest.error_metric, {})[title] = rates
    manifests = [results.manifest for results in experiments.values()]
    labels = list(dict.fromkeys(label for manifest in manifests for label in manifest.algorithms))
    rank_summary = RankSummary(metric, labels, task_results)
    if control is not None and control not in rank_summary.ranked_labels:
        cause = f"{control!r} is not ranked, as it lacks a value on some task"
        raise InputError(
            f"--control: {cause if control in labels else format_unknown_name_error('algorithm', control, labels)}"
        )
    caption = f"Summary of {notes.format_count(len(rank_summary.tasks), 'task')}"
    summary = Table("ranks", caption, *build_summary(rank_summary, manifests))
    tests = build_rank_tests(rank_summary, control)
    warnings = _list_warnings(experiments, tasks)
    summary.notes += [*tests.notes, *warnings]
    table = _build_task_table(rank_summary, tasks)
    table.notes = [*_list_task_notes(experiments, rank_summary), *warnings]
    contents = Contents(
        title=f"Comparison of {format_truncated_list(experiments, 12)}",
        failed=list(dict.fromkeys(label for results in experiments.values() for label in results.failures)),
        headline=format_headline(rank_summary),
        files=[],
        terminal_text=format_terminal_tables([table], [summary], [tests.table] * bool(control)) + tests.advice,
    )
    sections = [
        Section("Summary", [[summary]], [*tests.diagrams], tests.advice),
        Section("Results", [[table], [build_trivial_rate_table(rates, key) for key, rates in trivial_rates.items()]]),
        Section("Pairwise tests", [[tests.table]]),
    ]
    provenance = [(name, results.manifest.credit or results.manifest.title) for name, results in experiments.items()]
    latex_names = {label: text for manifest in manifests for label, text in manifest.latex_names.items()}
    return Document(
        name, contents, sections, {"means.csv": _format_means_csv(rank_summary, tasks)}, provenance, latex_names
    )


def _build_task_table(rank_summary: RankSummary, tasks: dict[str, _Task]) -> Table:
    """Return a row for each task and a column for each algorithm, above their means and average ranks."""
    metric = rank_summary.metric
    columns = [*build_text_columns("Task"), *map(Column, rank_summary.labels)]
    table = Table("results", f"{METRICS[metric].title} by task", columns, best_meaning="the best of its row")
    for title, task in tasks.items():
        results = rank_summary.results[title]
        cells = task.results.get_cells(task.name)
        best = rank_summary.find_best({label: item.mean for label, item in results.items() if item.mean is not None})
        row = [Value(title)]
        for label in rank_summary.labels:
            result = results.get(label, NOT_RUN)
            values = cells[label].get_values(metric) if label in cells else None
            value = Value(result.status) if values is None else summarize_values(values, metric)
            remarks = {"": "best"} if label in best else {}
            if result.beats_trivial is False:
                remarks[notes.TRIVIAL_MARK] = notes.TRIVIAL_REMARK
            row.append(value._replace(best=label in best, marks="".join(remarks), remark="; ".join(remarks.values())))
        table.rows.append(row)
    mean_row = [Value("Mean")]
    rank_row = [Value("Average rank")]
    for label in rank_summary.labels:
        mean, rank = summarize_algorithm(rank_summary, label)
        mean_row.append(mean)
        rank_row.append(rank)
    table.rows += [mean_row, rank_row]
    return table


def _list_task_notes(experiments: dict[str, ExperimentResults], rank_summary: RankSummary) -> list[str]:
    """State each distinct protocol and each distinct list of settings once, with the experiments that use it."""

    def format_metric_notes(manifest: Manifest) -> str:
        return " ".join(notes.list_metric_notes(manifest, [rank_summary.metric]))

    common_sentences = []
    texts = []
    for format_note in (notes.format_protocol, notes.format_features, notes.format_parameters, format_metric_notes):
        names_by_text: dict[str, list[str]] = {}
        for name, results in experiments.items():
            names_by_text.setdefault(format_note(results.manifest), []).append(name)
        names_by_text.pop("", None)
        for text, names in names_by_text.items():
            if len(names) == len(experiments):
                common_sentences.append(text)
            else:
                texts.append(f"For {', '.join(names)}: {text}")
    cells = [result for row in rank_summary.results.values() for result in row.values()]
    if common_sentences:
        texts.insert(0, " ".join(common_sentences))
    if any(result.beats_trivial is False for result in cells):
        texts += dict.fromkeys(notes.format_trivial_note(results.manifest) for results in experiments.values())
    return texts + notes.list_status_notes(result.status for result in cells) + rank_summary.list_notes()


def _list_warnings(experiments: dict[str, ExperimentResults], tasks: dict[str, _Task]) -> list[str]:
    warnings = [
        f"{name} is a partial run: {results.manifest.partial}."
        for name, results in experiments.items()
        if results.manifest.partial
    ]
    warnings += [
        f"{name}: {notes.LOOKAHEAD_NOTE}" for name, results in experiments.items() if results.manifest.has_lookahead
    ]
    records = {title: task.results.manifest.tasks[task.name] for title, task in tasks.items()}
    warnings += notes.list_overlap_notes(records)
    titles_by_target: dict[str, list[str]] = {}
    for title, task in tasks.items():
        if target := task.results.manifest.domains.get(records[title].target):
            titles_by_target.setdefault(target.fingerprint, []).append(title)
    if repeats := [" and ".join(titles) for titles in titles_by_target.values() if len(titles) > 1]:
        warnings.append(
            f"The tests assume independent tasks, but these share their target: {format_truncated_list(repeats, 3)}."
        )
    return warnings


def _format_means_csv(rank_summary: RankSummary, tasks: dict[str, _Task]) -> str:
    rows: list[Sequence[object]] = [("experiment", "task", "algorithm", "metric", "mean")]
    for title, task in tasks.items():
        for label in rank_summary.labels:
            result = rank_summary.results[title].get(label, NOT_RUN)
            mean = result.status if result.mean is None else f"{result.mean:.10g}"
            rows.append((task.experiment, task.name, label, rank_summary.metric, mean))
    return format_csv_rows(rows)
