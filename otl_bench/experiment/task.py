"""A task: a target, its sources, and the seeds and permutations of its replicates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import compute_digest, create_rng, derive_seed
from otl_bench.datasets.domain import Dataset, Domain, get_content_parts
from otl_bench.evaluation.schedule import LabelSchedule
from otl_bench.experiment.jobs import SharedTask


class StreamProtocol(NamedTuple):
    """The config's keys that determine how rows and labels reach a learner."""

    order: str
    seed: int
    schedule: LabelSchedule
    resample_sources: bool
    costs: list[float]  # by class index; empty without the key
    coverage: float  # of a regressor's intervals


@dataclass(eq=False)
class Task(SharedTask):
    """A source's `columns` are those that it keeps as a source. `dataset` gives the metadata, and has no domains."""

    target_name: str
    target: Domain
    sources: dict[str, Domain]
    dataset: Dataset
    protocol: StreamProtocol

    @property
    def classes(self) -> Array | None:
        """Those that learners get, or None for numeric labels."""
        return self.dataset.label_type.create_classes(len(self.dataset.classes))

    @property
    def costs(self) -> dict[int, float] | None:
        labels = self.decode_labels(np.arange(len(self.protocol.costs)))
        return dict(zip(labels.tolist(), self.protocol.costs, strict=True)) or None

    @property
    def start(self) -> Any:
        """The time at which the stream starts, or None if the rows have no times."""
        return (
            self.target.time[0] if self.dataset.start is None and self.target.time is not None else self.dataset.start
        )

    @property
    def refits_every_replicate(self) -> bool:
        return self.protocol.resample_sources

    def decode_labels(self, labels: Array) -> Array:
        """Return the labels of a domain as learners get them."""
        return self.dataset.label_type.decode_labels(labels, self.classes)

    def encode_labels(self, y: Array) -> Array:
        return self.dataset.label_type.encode_labels(y, self.classes)

    def compute_fingerprint(self) -> str:
        domains = {self.target_name: self.target, **self.sources}
        parts = [part for side in self.dataset.pairs or () for part in get_content_parts(side)]
        if self.protocol.order == "stored":
            parts += [self.target.target_orders, *(source.source_order for source in self.sources.values())]
        metadata = [len(self.dataset.classes), self.dataset.n_original_columns, self.dataset.feature_types]
        fingerprints = [(name, domain.fingerprint) for name, domain in domains.items()]
        return compute_digest(
            fingerprints, repr((self.protocol, self.dataset.start, self.dataset.allows_lookahead)), *metadata, *parts
        )

    def get_feature_mask(self, source_name: str) -> Array | None:
        """Return the mask of the target's columns that a source has, or None if it has all."""
        mask = self.sources[source_name].columns
        if mask is None or self.dataset.pairs:
            return None
        if self.target.columns is not None:
            mask = mask[self.target.columns]
        return None if mask.all() else mask

    def derive_seed(self, *labels: object) -> int:
        return derive_seed(self.protocol.seed, self.target_name, *labels)

    def get_order_seed(self, replicate: int) -> int | None:
        return self.derive_seed("order", replicate) if self.protocol.order == "shuffled" else None

    def get_source_seed(self, replicate: int | None) -> int:
        """`replicate` is None for the sources as they are, which all replicates share."""
        return self.derive_seed("sources") if replicate is None else self.derive_seed("sources", replicate)

    def get_target_order(self, replicate: int) -> Array:
        if self.protocol.order == "shuffled":
            return create_rng(self.protocol.seed, self.target_name, "order", replicate).permutation(len(self.target.y))
        if self.protocol.order == "stored" and self.target.target_orders is not None:
            return self.target.target_orders[replicate - 1]
        return np.arange(len(self.target.y))
