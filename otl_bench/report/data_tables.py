"""The tables that describe an experiment's data. They need the manifest alone."""

from otl_bench.errors import format_truncated_list
from otl_bench.report.naming import create_table
from otl_bench.report.notes import format_fraction, list_overlap_notes
from otl_bench.report.paper.numbering import get_task_table_notes
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values, format_quantity
from otl_bench.results.records import Manifest

_MAX_LISTED_NAMES = 12  # of a task's sources, or of a domain's classes


def build_data_tables(manifest: Manifest) -> list[Table]:
    builders = [build_task_table, build_domain_table, build_source_column_table, build_input_column_table]
    return [build(manifest) for build in builders]


def list_data_notices(manifest: Manifest) -> list[str]:
    """Return what a user should know of the data before the runs start."""
    names_by_reason: dict[str, list[str]] = {}
    for column in manifest.input_columns:
        if column.dropped_reason:
            names_by_reason.setdefault(column.dropped_reason, []).append(column.name)
    notices = [f"Dropped {format_truncated_list(names)}: {reason}" for reason, names in names_by_reason.items()]
    return notices + manifest.notes + list_overlap_notes(manifest.tasks)


def build_domain_table(manifest: Manifest) -> Table:
    columns = [*build_text_columns("Domain"), Column("Rows"), Column("Columns")]
    has_weights = any(domain.effective_size for domain in manifest.domains.values())
    if manifest.classes:
        columns += build_text_columns("Classes")
    elif manifest.has_streams:
        columns.append(Column("Label, mean ± deviation"))
    if has_weights:
        columns.append(Column("Effective sample size", csv_title="Effective rows"))
    table = create_table(manifest, "domains", "Domains", columns)
    for name, domain in manifest.domains.items():
        row = build_values(name, domain.rows, domain.columns)
        if manifest.classes:
            counts = [f"{label}: {count}" for label, count in zip(manifest.classes, domain.class_counts, strict=True)]
            row.append(Value(format_truncated_list(counts, _MAX_LISTED_NAMES)))
        elif domain.label_moments:
            mean, deviation = domain.label_moments
            row.append(Value(format_quantity(mean, deviation or mean), format_quantity(deviation, deviation or mean)))
        if has_weights:
            row.append(Value(f"{domain.effective_size or domain.rows:.1f}"))
        table.rows.append(row)
    if len(manifest.classes) == 2:
        table.notes.append(f"The positive class is {manifest.classes[1]}.")
    table.notes += manifest.notes
    return table


def build_task_table(manifest: Manifest) -> Table:
    columns = [*build_text_columns("Task"), *map(Column, ["Source rows", "Target rows", "Dimensions"])]
    columns += build_text_columns("Sources", "Target")
    if has_start := any(task.start for task in manifest.tasks.values()):
        columns += build_text_columns("Start")
    has_overlap = any(task.overlap_fraction is not None for task in manifest.tasks.values()) and not manifest.paper
    if has_overlap:
        columns.append(Column("Target rows in a source (%)"))
    table = create_table(manifest, "tasks", "Tasks", columns)
    for name, task in manifest.tasks.items() if manifest.has_streams else ():
        target = manifest.domains[task.target]
        source_rows = sum(manifest.count_rows(name, source) for source in task.sources)
        sources = format_truncated_list(task.sources, _MAX_LISTED_NAMES)
        row = build_values(
            name, source_rows, manifest.count_rows(name, task.target), target.columns, sources, task.target
        )
        if has_start:
            row.append(Value(task.start or ""))
        if has_overlap:
            row.append(Value("" if task.overlap_fraction is None else format_fraction(task.overlap_fraction)))
        table.rows.append(row)
    table.notes += get_task_table_notes(manifest)
    return table


def build_source_column_table(manifest: Manifest) -> Table:
    columns = [*build_text_columns("Domain"), Column("Rows"), Column("Dimensions")]
    table = create_table(manifest, "source-columns", "The domains as sources", columns)
    if any(domain.source_columns != domain.columns for domain in manifest.domains.values()):
        table.rows = [
            build_values(name, domain.rows, domain.source_columns) for name, domain in manifest.domains.items()
        ]
    return table


def build_input_column_table(manifest: Manifest) -> Table:
    table = create_table(manifest, "columns", "Columns of the input", build_text_columns("Column", "Type", "Use"))
    for column in manifest.input_columns:
        use = f"dropped: {column.dropped_reason}" if column.dropped_reason else "feature"
        table.rows.append(build_values(column.name, column.type or "", use))
    return table
