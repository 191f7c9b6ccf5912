"""The answer to "does transfer help?": each learner beside its two ablations, early and over the whole stream."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.transfer import (
    BLOCK_COUNT,
    EARLY_ROWS,
    Gain,
    LabelEquivalent,
    StreamProfile,
    count_early_rows,
    estimate_gain,
    estimate_label_equivalent,
)
from otl_bench.report import notes
from otl_bench.report.cells import format_number
from otl_bench.report.naming import create_table
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values
from otl_bench.results.experiment import Cell, ExperimentResults, Status
from otl_bench.results.records import FROZEN, MAIN, NO_SOURCES

EARLY, WHOLE = range(2)  # the parts of a stream
_VERDICTS = {1: Value("helps", highlight="good"), 0: Value("unclear"), -1: Value("hurts", highlight="bad")}


class TransferEffect(NamedTuple):
    """One algorithm on one task."""

    cells: list[Cell]  # with sources, without them, and frozen
    source_gains: list[Gain]  # over the learner without sources, by the part of the stream
    label_gains: list[Gain]  # over the frozen learner
    label_equivalent: LabelEquivalent | None

    def get_sign(self, part: int) -> int | None:
        """Return whether the sources help (1) or hurt (-1), or None if that could not be measured."""
        gain = self.source_gains[part]
        return gain.sign if gain.interval else None


type Effects = dict[str, dict[str, TransferEffect]]  # by task, then by label


def measure_effects(results: ExperimentResults) -> Effects:
    """Return the effects of the algorithms that used sources and have ablations."""
    return {task: _measure_task_effects(results, task) for task in results.manifest.tasks}


def _measure_task_effects(results: ExperimentResults, task: str) -> dict[str, TransferEffect]:
    metric = METRICS[results.manifest.main_metric]
    variants = [results.get_cells(task, variant) for variant in (MAIN, NO_SOURCES, FROZEN)]
    effects = {}
    for label in variants[1]:
        cells = [cells_by_label[label] for cells_by_label in variants]
        if cells[0].uses_sources:
            runs, target_only, frozen = map(_get_profiles, cells)
            source_gains, label_gains = (
                [estimate_gain(runs, other, metric, part) if other else Gain(math.nan, None) for part in (EARLY, WHOLE)]
                for other in (target_only, frozen)
            )
            equivalent = estimate_label_equivalent(runs, target_only, frozen) if frozen and target_only else None
            effects[label] = TransferEffect(cells, source_gains, label_gains, equivalent)
    return effects


def build_transfer_tables(results: ExperimentResults, effects: Effects) -> list[Table]:
    return [_build_table(results, effects, part) for part in (WHOLE, EARLY)]


def format_answer(effects_by_task: Effects, ranked_labels: list[str]) -> str:
    """Answer for the first of `ranked_labels` that has ablations."""
    for label in ranked_labels:
        effects = [row[label] for row in effects_by_task.values() if label in row]
        effects = [effect for effect in effects if effect.get_sign(WHOLE) is not None]
        if not effects:
            continue
        early, whole = (_format_verdicts([effect.get_sign(part) for effect in effects]) for part in (EARLY, WHOLE))
        text = f"Does transfer help? {label} is compared with itself without sources."
        text += f" Over the whole stream, transfer {whole}."
        text += f" In the first rows, it {early}." if early else ""
        if equivalents := sorted(filter(None, (effect.label_equivalent for effect in effects))):
            extremes = dict.fromkeys(map(_format_equivalent, [equivalents[0], equivalents[-1]]))
            text += f" The sources are worth {' to '.join(extremes)} target labels."
        return text
    return ""


def _get_profiles(cell: Cell) -> list[StreamProfile]:
    return [run.profile for run in cell.runs if run.profile]


def _format_verdicts(signs: list[int | None]) -> str:
    counts = Counter(sign for sign in signs if sign is not None)
    return " and ".join(
        (_VERDICTS[sign].text if sign else "has no clear effect")
        + (f" on {count} of {len(signs)} tasks" if len(signs) > 1 else "")
        for sign, count in sorted(counts.items(), reverse=True)
    )


def _format_equivalent(equivalent: LabelEquivalent) -> str:
    """Keep two significant digits, as the estimate is no more precise."""
    count = round(equivalent.label_count)
    unit = 10 ** max(len(str(count)) - 2, 0)
    return f"over {count // unit * unit}" if equivalent.is_lower_bound else str(round(count / unit) * unit)


def _build_table(results: ExperimentResults, effects: Effects, part: int) -> Table:
    manifest = results.manifest
    metric = manifest.main_metric
    columns = [*build_text_columns("Task", "Algorithm"), Column("Rows")]
    columns += [Column(title, METRICS[metric].title) for title in ("With sources", "No sources", "Frozen")]
    columns += [Column(title, "Gain over") for title in ("No sources", "Frozen")]
    columns += [*build_text_columns("Transfer"), *[Column("Worth in labels")] * (part == WHOLE)]
    name, caption = ("transfer", "the whole stream") if part == WHOLE else ("transfer-early", "the first rows")
    table = create_table(manifest, name, f"Does transfer help over {caption}?", columns)
    for task, task_effects in effects.items():
        for label, effect in task_effects.items():
            n_rows = effect.cells[0].runs[0].n_rows
            row = build_values(task, label, n_rows if part == WHOLE else count_early_rows(n_rows))
            row += [_summarize_part(cell, metric, part) for cell in effect.cells]
            reference = _average_part(effect.cells[0], part)
            row += [_format_gain(gains[part], metric, reference) for gains in (effect.source_gains, effect.label_gains)]
            sign = effect.get_sign(part)
            row.append(Value("") if sign is None else _VERDICTS[sign])
            if part == WHOLE:
                row.append(Value(_format_equivalent(effect.label_equivalent) if effect.label_equivalent else ""))
            table.rows.append(row)
    table.notes = _list_notes(results, part)
    return table


def _average_part(cell: Cell, part: int) -> float:
    return float(np.mean([profile.values[part, 0] for profile in _get_profiles(cell)]))


def _summarize_part(cell: Cell, metric: str, part: int) -> Value:
    if cell.get_status(metric) in (Status.FAILED, Status.NOT_AVAILABLE):
        return Value(cell.get_status(metric))
    mean = _average_part(cell, part)
    return Value(format_number(mean, metric) if np.isfinite(mean) else Status.UNDEFINED)


def _format_gain(gain: Gain, metric: str, reference: float) -> Value:
    if not math.isfinite(gain.mean):
        return Value("")
    mean, *bounds = (
        format_number(number + 0.0, metric, reference=reference) for number in (gain.mean, *(gain.interval or ()))
    )
    return Value(mean)._replace(low=bounds[0], high=bounds[1]) if bounds else Value(mean)


def _list_notes(results: ExperimentResults, part: int) -> list[str]:
    manifest = results.manifest
    if manifest.has_independent_replicates:
        method = f"paired t intervals over the {manifest.replicates} replicates, which do not cover new data"
    else:
        method = f"from a jackknife over {BLOCK_COUNT} consecutive blocks of the rows"
    texts = [
        "No sources is the same learner on the same features, started on the target and tuned anew; for PAIO and the "
        "Hedge learners that is PA. Frozen is the learner as fitted on the sources, with no update.",
        "" if manifest.classes else "Until its first label, a learner without sources predicts their mean label.",
        f"A positive gain is an improvement. The brackets hold 95% confidence intervals, {method}. Transfer helps or "
        "hurts if the interval of the gain over no sources excludes 0.",
        " ".join(notes.list_protocol_changes(manifest)),
        "The worth of the sources is the number of further target labels that the learner needs without them, to do as "
        "well as it does with them at the start of the stream."
        if part == WHOLE
        else f"The first rows are {EARLY_ROWS}, or half of a shorter stream.",
    ]
    failures = {(group.algorithm, group.ablation): group.failure for group in manifest.groups if group.failure}
    texts += [
        f"Failure of {label} ({ablation}): {failure}"
        for (label, ablation), failure in failures.items()
        if ablation and label not in results.failures
    ]
    return [text for text in texts if text]
