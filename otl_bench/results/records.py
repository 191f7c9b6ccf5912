"""Typed records of an experiment: all that a report may read. Changing a field's meaning needs a new store format."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from otl_bench.evaluation.metrics import choose_main_metric
from otl_bench.schema.label_types import CATEGORICAL, NUMERIC, LabelType

if TYPE_CHECKING:
    import numpy as np


class Record(BaseModel):
    """Base class of the records that the store holds as JSON."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, ser_json_inf_nan="constants")


class RunDetails(Record):
    """The provenance and diagnostics of one run."""

    order_seed: int | None = None
    source_seed: int | None = None
    sources: list[str] = Field(default_factory=list)  # empty for a target-only learner
    columns: int = 0  # the number of features after preprocessing
    machine: str = ""
    tuned: dict[str, JsonValue] = Field(default_factory=dict)  # the hyperparameters that `tune` chose
    effective_size: float | None = None  # effective sample size under estimated importance weights
    weighted_sources: list[str] = Field(default_factory=list)  # the columns of `RunRecord.source_weights`
    mmd: dict[str, float] = Field(default_factory=dict)  # each source's discrepancy from the target, in replicate 1
    label_type: str = CATEGORICAL.name  # of a stream; it tells how the labels are stored
    initial_prediction: float | None = None  # of a regressor, before it has any label
    has_true_labels: bool = False  # whether they are stored after the labels and the predictions


class RunScores(NamedTuple):
    """A learner's outputs before each label. A field is None if the learner does not provide it."""

    decision: np.ndarray | None  # (n,) for two classes, (n, n_classes), or the (n, 2) bounds of intervals
    probabilities: np.ndarray | None  # (n, n_classes)


class RunRecord(NamedTuple):
    """One pass over one permutation of the target, or one split of a rating matrix.

    `y_true` and `y_pred` hold class indices (an integer dtype) or, with a float dtype, numeric labels or ratings.
    """

    y_true: np.ndarray
    y_pred: np.ndarray
    seconds: float
    source_seconds: float
    details: RunDetails
    scores: RunScores | None = None  # None unless a requested metric needs scores
    is_labeled: np.ndarray | None = None  # the rows whose label is ever revealed; None for all
    source_weights: np.ndarray | None = None  # (n_points, n_sources), at evenly spaced target rows
    arrivals: np.ndarray | None = None  # the rows predicted before each label is due; None if no label is delayed
    true_labels: np.ndarray | None = None  # of a known concept: the labels without their noise


class Failure(Record):
    """The reason why a run has no result."""

    kind: Literal["exception", "crash", "environment"] = "exception"
    message: str
    exception_type: str | None = None
    location: str | None = None  # file and line, in a user's code

    def __str__(self) -> str:
        text = f"{self.exception_type}: {self.message}" if self.exception_type else self.message
        return f"{text} ({self.location})" if self.location else text


class DomainRecord(Record):
    rows: int
    columns: int
    source_columns: int  # after the config's `columns`
    class_counts: list[int] = []
    label_moments: tuple[float, float] | None = None  # the mean and the standard deviation of numeric labels
    effective_size: float | None = None  # under a weight column
    fingerprint: str


class InputColumnRecord(Record):
    """A column of the input table."""

    name: str
    type: str | None
    dropped_reason: str | None = None


class TaskRecord(Record):
    target: str
    sources: list[str]
    overlap_fraction: float | None = None  # of the target's rows, those that also occur in a source
    attributes: dict[str, int | str] = {}  # of a rating task, such as {"training_users": 300, "given": 5}
    start: str | None = None  # the time at which its stream starts
    row_counts: dict[str, int] = {}  # by domain, where that time selects the rows
    drift_spans: list[tuple[int, int]] = []  # the number of rows before each known drift, and before its end


type Ablation = Literal["no sources", "frozen"]


class Variant(NamedTuple):
    """What sets a group apart from the one in the tables: a value of a sweep, or an ablation. Both count from 0."""

    sweep_number: int = 0
    sweep_index: int | None = None  # of the value
    ablation: Ablation | None = None


MAIN = Variant()
NO_SOURCES = Variant(ablation="no sources")
FROZEN = Variant(ablation="frozen")


class RunGroup(Record):
    """The replicates of one variant of an algorithm on one task, with one set of sources."""

    key: str
    task: str
    algorithm: str  # its label
    only_source: str | None = None
    sweep_number: int = 0
    sweep_index: int | None = None
    ablation: Ablation | None = None
    failure: Failure | None = None

    @property
    def variant(self) -> Variant:
        return Variant(self.sweep_number, self.sweep_index, self.ablation)


class AlgorithmRecord(Record):
    name: str
    settings: str  # every key that is not at its default; empty only if there is none
    features: str
    latex_name: str | None = None


class SweepRecord(Record):
    parameter: str
    values: list[JsonValue]
    metric: str
    gain: bool = False


class Manifest(Record):
    """The description of an experiment, with the keys of its runs."""

    kind: Literal["classification", "regression", "ratings"] = "classification"
    name: str
    title: str
    config: dict[str, JsonValue]  # resolved, with the flags applied
    partial: str | None = None  # what the flags left out
    paper: str | None = None  # the paper's config that this one copies
    paper_cells: list[tuple[str, str]] = []  # task and algorithm, where their settings are the paper's
    order: str = "shuffled"
    replicates: int
    seed: int
    label_delay: int | str = 0  # rows, or a duration
    label_batch: int | str = 1
    label_fraction: float = 1.0
    costs: list[float] = []  # by class
    coverage: float | None = None  # of a regressor's intervals
    has_lookahead: bool = False  # whether a task has source rows that were not known at its start
    tuning_metric: str | None = None
    resample_sources: bool = False
    metrics: list[str]
    sweeps: list[SweepRecord] = []
    classes: list[str] = []
    credit: str = ""
    notes: list[str] = []
    input_columns: list[InputColumnRecord] = []
    domains: dict[str, DomainRecord] = {}
    tasks: dict[str, TaskRecord]
    algorithms: dict[str, AlgorithmRecord]
    groups: list[RunGroup] = Field(validation_alias="series", serialization_alias="series")
    versions: dict[str, str]
    encoder_revisions: dict[str, str] = {}  # by the name of the pretrained model

    @property
    def metric_names(self) -> list[str]:
        """The metrics of the tables, and those of the sweeps."""
        return list(dict.fromkeys([*self.metrics, *(sweep.metric for sweep in self.sweeps)]))

    @property
    def error_metric(self) -> str:
        """The metric of the curves along the stream, and of the trivial predictors."""
        return "cost" if self.costs else self.label_type.error_metric

    @property
    def main_metric(self) -> str:
        return choose_main_metric(self.metrics, self.label_type.error_metric)

    @property
    def label_type(self) -> LabelType:
        return CATEGORICAL if self.kind == "classification" else NUMERIC

    @property
    def has_streams(self) -> bool:
        return self.kind != "ratings"

    @property
    def has_independent_replicates(self) -> bool:
        """Whether the replicates differ in more than the learners' seeds, so that they can be tested."""
        return self.replicates > 1 and (self.order != "file" or self.resample_sources or self.label_fraction < 1)

    @property
    def latex_names(self) -> dict[str, str]:
        return {label: record.latex_name for label, record in self.algorithms.items() if record.latex_name}

    def count_rows(self, task: str, domain: str) -> int:
        return self.tasks[task].row_counts.get(domain, self.domains[domain].rows)

    def get_failures(self) -> dict[str, tuple[str, Failure]]:
        """Return the first failure of each algorithm, with its task and any value of a sweep.

        A failed ablation is not one: a user's class need not work without its sources.
        """
        failures: dict[str, tuple[str, Failure]] = {}
        for group in self.groups:
            if group.failure and not group.ablation:
                task = group.task
                if group.sweep_index is not None:
                    sweep = self.sweeps[group.sweep_number]
                    task += f" at {sweep.parameter}={sweep.values[group.sweep_index]} of the sweep"
                failures.setdefault(group.algorithm, (task, group.failure))
        return failures
