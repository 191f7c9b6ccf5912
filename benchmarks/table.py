"""Measurements as a table."""

import math

from otl_bench.report.table import Column, Table, build_text_columns, build_values, format_significant


def build_table(caption, measurements, notes=()):
    columns = [*build_text_columns("Work", "Input", "Measure"), *map(Column, ["Ratio", "Target", "Our ms", "Peak MB"])]
    return Table("benchmark", caption, columns, [build_values(*format_cells(row)) for row in measurements], list(notes))


def format_cells(measurement):
    work, data, measure, ratio, seconds, megabytes, least, most, _ = measurement
    target = ""
    if least or most:
        target = f"≥ {least}" if least else f"≤ {most}"
    if not measurement.meets_target:
        target += " missed"
    ratio_text = f"{ratio:.2f}" if 0.1 <= ratio < 10 else format_significant(ratio)
    memory_text = "" if math.isnan(megabytes) else format_significant(megabytes)
    return [work, data, measure, ratio_text, target, format_significant(1e3 * seconds), memory_text]
