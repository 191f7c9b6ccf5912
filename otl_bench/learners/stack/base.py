"""What the stack and its base learners exchange."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from otl_bench._numeric.rows import Array, Rows
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.label_statistics import LabelHistory
from otl_bench.learners.stack.layout import FeatureLayout
from otl_bench.learners.stack.source_models import DenseContext

TABLE_VIEW, EMBEDDING_VIEW, SPARSE_VIEW = "table", "embedding", "sparse"


@dataclass
class StackContext:
    """What a base learner is built from. `sources` are in their training order, and may be empty."""

    sources: Sequence[Source]
    n_features: int
    feature_types: Array | None
    classes: Array
    layout: FeatureLayout
    dense: dict[str, DenseContext]
    skills: dict[str, float]  # of the sources' models, by view; the sparse learner adds its own

    @property
    def n_classes(self) -> int:
        return len(self.classes)


@dataclass(slots=True)
class Batch:
    """Consecutive events. A negative label means that the row is scored and not learned."""

    rows: Rows
    labels: Array
    history: LabelHistory
    dense: dict[str, DenseBatch]
    # The base learners fill these, by view.
    restart_indices: dict[str, list[int]] = field(default_factory=dict)  # the first event after each concept drift
    source_weights: dict[str, Array] = field(default_factory=dict)  # (events, sources)


class Member(Protocol):
    """A fitted base learner on one view."""

    view_name: str  # the views divide the prior weight among them; empty for a member outside them
    score_names: list[str]  # keys of PRIORS

    def run(self, batch: Batch) -> Array:
        """Return each event's scores, as before its label, in the shape (scores, events, outputs)."""
