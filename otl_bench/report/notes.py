"""The footnotes that state an experiment's protocol and settings."""

from collections.abc import Iterable
from typing import NamedTuple

from otl_bench.evaluation.metrics import METRICS
from otl_bench.results.experiment import Status
from otl_bench.results.records import Manifest, TaskRecord

TRIVIAL_MARK = "‡"
TRIVIAL_REMARK = "does not beat the trivial predictors"
LOOKAHEAD_NOTE = "The sources include rows that were not known at the start of the stream (allow_lookahead)."
_REPLICATE_NOUNS = {"shuffled": "shuffled order", "stored": "stored order", "file": "run"}
_STATUS_NOTES = {
    Status.UNDEFINED: "A metric is undefined if, in any replicate, its denominator is 0 or most scores are invalid.",
    Status.NOT_AVAILABLE: "A metric is not available if the learner lacks the scores or probabilities that it needs.",
}


class ErrorWording(NamedTuple):
    """How the curves and the trivial predictors are described."""

    noun: str
    axis_label: str  # {} stands for the extent
    verb: str
    win: str
    table_name: str
    constant_title: str
    constant_noun: str
    constant_value: str


# fmt: off
ERROR_WORDINGS = {
    "mistakes": ErrorWording(
        "error rate", "Mistakes {} (%)", "make fewer mistakes",
        "fewer mistakes than the majority-class and no-change predictors",
        "trivial-baselines", "Majority class", "the majority-class", "most frequent class",
    ),
    "cost": ErrorWording(
        "cost", "Cost per 100 rows {}", "cost less",
        "a lower cost than the best constant and the no-change predictor",
        "trivial-costs", "Best constant", "the best constant", "class of least total cost",
    ),
    "rmse": ErrorWording(
        "RMSE", "RMSE {}", "have a lower RMSE",
        "a lower RMSE than the best constant and the no-change predictor",
        "trivial-baselines", "Best constant", "the best constant", "mean label",
    ),
}
# fmt: on


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_trivial_note(manifest: Manifest) -> str:
    wording = ERROR_WORDINGS[manifest.error_metric]
    return f"{TRIVIAL_MARK} does not {wording.verb} than both {wording.constant_noun} and the no-change predictor."


def format_protocol(manifest: Manifest) -> str:
    noun = "split" if manifest.kind == "ratings" else _REPLICATE_NOUNS[manifest.order]
    dataset = manifest.config.get("dataset")
    if manifest.order == "stored" and isinstance(dataset, dict) and dataset.get("kind") == "synthetic":
        noun = "synthetic stream"
    if manifest.replicates > 1:
        text = f"Mean ± sample standard deviation over {manifest.replicates} {noun}s"
    else:
        text = f"One {noun}"
    if manifest.order == "file":
        text += " in the file's order"
    return " ".join([f"{text}, seed {manifest.seed}.", *list_protocol_changes(manifest)])


def list_protocol_changes(manifest: Manifest) -> list[str]:
    """Return a sentence for each departure from fixed sources, immediate labels and equal costs."""
    sentences = []
    if manifest.resample_sources:
        sentences.append("The sources are resampled for each replicate.")
    if manifest.label_delay:
        sentences.append(f"Labels arrive with a delay of {_format_interval(manifest.label_delay)}.")
    if manifest.label_batch != 1:
        sentences.append(f"Labels arrive in batches of {_format_interval(manifest.label_batch)}.")
    if manifest.label_fraction < 1:
        sentences.append(f"The fraction of labels revealed is {manifest.label_fraction:g}; every row is scored.")
    if manifest.costs:
        costs = [f"{name}: {cost:g}" for name, cost in zip(manifest.classes, manifest.costs, strict=True) if cost != 1]
        sentences.append(
            f"The cost of a mistake, by true class, is {', '.join([*costs, 'otherwise 1'])}. A learner with "
            "probabilities predicts the least expected cost."
        )
    return sentences + [LOOKAHEAD_NOTE] * manifest.has_lookahead


def _format_interval(interval: int | str) -> str:
    return format_count(interval, "row") if isinstance(interval, int) else interval


def format_features(manifest: Manifest) -> str:
    if not manifest.has_streams:
        return ""
    labels = _group_labels({label: algorithm.features for label, algorithm in manifest.algorithms.items()})
    return f"Features {'; '.join(f'for {names}: {features}' for features, names in labels.items())}."


def format_parameters(manifest: Manifest) -> str:
    labels = _group_labels({label: algorithm.settings for label, algorithm in manifest.algorithms.items()})
    changes = [f"{names}: {settings}" for settings, names in labels.items() if settings]
    return f"Settings of {'; '.join(changes)}; otherwise the defaults." if changes else "Default settings."


def _group_labels(texts: dict[str, str]) -> dict[str, str]:
    """Map each distinct text to the labels that have it, joined, or to "all"."""
    labels: dict[str, list[str]] = {}
    for label, text in texts.items():
        labels.setdefault(text, []).append(label)
    return {text: "all" if len(labels) == 1 else ", ".join(group) for text, group in labels.items()}


def list_metric_notes(manifest: Manifest, metrics: Iterable[str]) -> list[str]:
    notes = []
    for metric in map(METRICS.__getitem__, metrics):
        if metric.is_duration and manifest.has_streams:
            notes.append(
                "Time is one pass over the target, without source training, compiling or shared kernel matrices."
            )
        else:
            notes.append(metric.format_note(manifest.classes, manifest.coverage))
    return [note for note in dict.fromkeys(notes) if note]


def list_status_notes(statuses: Iterable[Status]) -> list[str]:
    present = set(statuses)
    return [note for status, note in _STATUS_NOTES.items() if status in present]


def list_failure_notes(manifest: Manifest) -> list[str]:
    return [f"Failure of {label} on {task}: {failure}" for label, (task, failure) in manifest.get_failures().items()]


def list_overlap_notes(tasks: dict[str, TaskRecord]) -> list[str]:
    fractions = {name: task.overlap_fraction for name, task in tasks.items()}
    overlaps = [f"{task} {format_fraction(fraction)}%" for task, fraction in fractions.items() if fraction]
    return [f"Target rows that also occur in a source: {', '.join(overlaps)}."] if overlaps else []


def format_fraction(fraction: float) -> str:
    """Format a fraction as a percentage that reads 0.0 only if it is 0."""
    return f"{100 * fraction:.1f}" if fraction >= 0.001 or not fraction else "<0.1"
