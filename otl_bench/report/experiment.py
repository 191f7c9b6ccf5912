"""Assemble the report of one experiment."""

from textwrap import fill

import yaml

from otl_bench.report import result_tables
from otl_bench.report.cells import get_trivial_rates
from otl_bench.report.charts import build_charts
from otl_bench.report.contents import Contents
from otl_bench.report.data_tables import build_data_tables
from otl_bench.report.document import Document, Section
from otl_bench.report.exports import format_csv_files
from otl_bench.report.formats import format_terminal_tables
from otl_bench.report.naming import mark_table
from otl_bench.report.notes import format_count
from otl_bench.report.paper.comparison import compare_with_paper, format_reproduced_counts, select_published_values
from otl_bench.report.rank_summary import (
    RankSummary,
    build_summary,
    choose_summary_metric,
    collect_task_results,
    format_headline,
)
from otl_bench.report.source_tables import build_effective_size_table, build_source_weight_table
from otl_bench.report.table import Table
from otl_bench.report.transfer import build_transfer_tables, format_answer, measure_effects
from otl_bench.results.experiment import ExperimentResults
from otl_bench.results.records import Manifest
from otl_bench.results.store import Store


def build_document(manifest: Manifest, store: Store) -> Document:
    published_metrics = [value.metric for value in select_published_values(manifest)]
    results = ExperimentResults(manifest, store, published_metrics)
    metric = choose_summary_metric(manifest)
    effects = measure_effects(results)
    rank_summary = RankSummary(metric, list(manifest.algorithms), collect_task_results(results, metric, effects))
    summary = _build_summary_table(manifest, rank_summary)
    comparison = compare_with_paper(results)
    findings = [
        format_answer(effects, rank_summary.labels_by_rank),
        format_reproduced_counts(comparison.reproduced_counts),
    ]
    finding = " ".join(filter(None, findings))
    trivial_table = result_tables.build_trivial_rate_table(get_trivial_rates(results), manifest.error_metric)
    rating_tables, main_tables = _build_rating_tables(results), result_tables.build_result_tables(results)
    result_groups = [
        rating_tables,
        main_tables,
        [mark_table(manifest, trivial_table)],
        [result_tables.build_tuning_table(results)],
    ]
    training = result_tables.build_training_table(results)
    terminal_text = format_terminal_tables(rating_tables or main_tables, [summary])
    sections = [
        Section("Summary", [[summary]], text=finding),
        Section("Results", result_groups),
        Section("Transfer", [build_transfer_tables(results, effects)]),
        Section("Figures", charts=[*build_charts(results)]),
        Section("Comparison with the paper", [[table] for table in comparison.tables]),
        Section("Intervals", [[result_tables.build_interval_table(results)]]),
        Section("Sources", [[training], [build_source_weight_table(results)], [build_effective_size_table(results)]]),
        Section("Data", [[table] for table in build_data_tables(manifest)]),
    ]
    contents = Contents(
        title=manifest.title,
        partial=manifest.partial,
        failed=list(results.failures),
        tally=comparison.reproduced_counts,
        headline=format_headline(rank_summary),
        files=[],
        terminal_text=f"{terminal_text}\n{fill(finding, 100)}\n" if finding else terminal_text,
    )
    config_text = yaml.safe_dump(manifest.config, sort_keys=False, allow_unicode=True, default_flow_style=None)
    files, provenance = format_csv_files(results), _list_provenance(results)
    return Document(manifest.name, contents, sections, files, provenance, manifest.latex_names, config_text)


def _build_summary_table(manifest: Manifest, rank_summary: RankSummary) -> Table:
    caption = f"{manifest.title}: summary of {format_count(len(rank_summary.tasks), 'task')}"
    return mark_table(manifest, Table("summary", caption, *build_summary(rank_summary, [manifest])))


def _build_rating_tables(results: ExperimentResults) -> list[Table]:
    if results.manifest.kind != "ratings":
        return []
    from otl_bench.report.ratings import build_rating_tables

    return build_rating_tables(results)


def _list_provenance(results: ExperimentResults) -> list[tuple[str, str]]:
    manifest = results.manifest
    machines = {run.details.machine for runs in results.summaries.values() for run in runs}
    entries = [
        ("Data", manifest.credit),
        ("Machine", "; ".join(sorted(machines))),
        ("Versions", ", ".join(f"{name} {version}" for name, version in manifest.versions.items())),
        *((f"Revision of {model}", revision) for model, revision in manifest.encoder_revisions.items()),
        *((f"Fingerprint of {name}", domain.fingerprint) for name, domain in manifest.domains.items()),
    ]
    return [(title, text) for title, text in entries if text]
