"""Typed records of an experiment: all that a report may read. Changing a field's meaning needs a new store format."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue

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


class RunScores(NamedTuple):
    """A learner's outputs before each label. A field is None if the learner does not provide it."""

    decision: np.ndarray | None  # (n,) for two classes, else (n, n_classes)
    probabilities: np.ndarray | None  # (n, n_classes)


class RunRecord(NamedTuple):
    """One pass over one permutation of the target, or one split of a rating matrix.

    `y_true` and `y_pred` hold class indices (an integer dtype) or ratings (a float dtype).
    """

    y_true: np.ndarray
    y_pred: np.ndarray
    seconds: float
    source_seconds: float
    details: RunDetails
    scores: RunScores | None = None  # None unless a requested metric needs scores
    is_labeled: np.ndarray | None = None  # the rows whose label is ever revealed; None for all
    source_weights: np.ndarray | None = None  # (n_points, n_sources), at evenly spaced target rows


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


class RunGroup(Record):
    """The replicates of one algorithm on one task, with one set of sources and one value of the sweep."""

    key: str
    task: str
    algorithm: str  # its label
    only_source: str | None = None
    sweep_index: int | None = None
    failure: Failure | None = None


class AlgorithmRecord(Record):
    name: str
    settings: str  # every key that is not at its default; empty only if there is none
    features: str


class SweepRecord(Record):
    parameter: str
    values: list[JsonValue]
    metric: str


class Manifest(Record):
    """The description of an experiment, with the keys of its runs."""

    kind: Literal["classification", "ratings"] = "classification"
    name: str
    title: str
    config: dict[str, JsonValue]  # resolved, with the flags applied
    partial: str | None = None  # what the flags left out
    paper: str | None = None  # the paper's config that this one copies
    paper_cells: list[tuple[str, str]] = []  # task and algorithm, where their settings are the paper's
    order: str = "shuffled"
    replicates: int
    seed: int
    label_delay: int = 0
    label_fraction: float = 1.0
    resample_sources: bool = False
    metrics: list[str]
    sweep: SweepRecord | None = None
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
        """The metrics of the tables, and that of the sweep."""
        names = [*self.metrics, self.sweep.metric] if self.sweep else self.metrics
        return list(dict.fromkeys(names))

    def get_failures(self) -> dict[str, tuple[str, Failure]]:
        """Return the first failure of each algorithm, with its task and any value of the sweep."""
        failures: dict[str, tuple[str, Failure]] = {}
        for group in self.groups:
            if group.failure:
                task = group.task
                if self.sweep and group.sweep_index is not None:
                    task += f" at {self.sweep.parameter}={self.sweep.values[group.sweep_index]} of the sweep"
                failures.setdefault(group.algorithm, (task, group.failure))
        return failures
