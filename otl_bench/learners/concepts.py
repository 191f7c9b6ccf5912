"""What Melanie and MARLINE share: for each concept of each stream, a bagged ensemble of river's Hoeffding trees."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array, Rows, convert_to_dense
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.optional import import_optional_module
from otl_bench._utils.parameters import Fraction, PositiveInt, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, convert_weights_to_logits
from otl_bench.learners.sources import SourceColumns, Sources
from otl_bench.learners.third_party import check_river_tree_size
from otl_bench.registry import SourceMode

_BLOCK_ROWS = 256  # made dense at a time
_MIN_VOTE = 1e-12


class Concept:
    """An ensemble, its drift detector, and the centroid of each class, with forgetting."""

    def __init__(self, settings: ConceptSettings, n_features: int) -> None:
        tree_class = import_optional_module("river.tree", settings.config_name).HoeffdingTreeClassifier
        self.trees = [tree_class(grace_period=settings.grace_period) for _ in range(settings.n_models)]
        self.detector = import_optional_module("river.drift.binary", settings.config_name).HDDMA()
        self.forgetting = settings.forgetting
        self.class_sums, self.class_counts = np.zeros((settings.n_classes, n_features)), np.zeros(settings.n_classes)

    def predict_members(self, row: Array) -> Array:
        """Return the probabilities, of shape (members, classes). They are 0 for a tree that has seen no row."""
        features, classes = dict(enumerate(row.tolist())), range(len(self.class_counts))
        outputs = [tree.predict_proba_one(features) for tree in self.trees]
        return np.array([output.get(label, 0.0) for output in outputs for label in classes]).reshape(len(outputs), -1)

    def detect_drift(self, probabilities: Array, label: int) -> bool:
        self.detector.update(bool(probabilities.sum(axis=0).argmax() != label))
        return self.detector.drift_detected

    def learn_row(self, row: Array, label: int, rng: np.random.RandomState) -> None:
        features = dict(enumerate(row.tolist()))
        for tree, weight in zip(self.trees, rng.poisson(1, len(self.trees)).tolist(), strict=True):
            if weight:
                tree.learn_one(features, label, w=weight)
        self.class_sums[label] = self.forgetting * self.class_sums[label] + row
        self.class_counts[label] = self.forgetting * self.class_counts[label] + 1


class ConceptSettings(NamedTuple):
    config_name: str
    n_classes: int
    n_models: int
    grace_period: int
    threshold: float
    forgetting: float


class ConceptVote:
    """The members whose weight exceeds the threshold vote. The last concept is the target's, and the only one to learn.

    A subclass defines the weights, and may change the row that each concept gets.
    """

    accepts_unlabeled = True

    def __init__(self, settings: ConceptSettings, n_features: int, seed: int | None) -> None:
        self.settings, self.n_features = settings, n_features
        self.rng = create_rng(seed, "bagging")
        self.concepts: list[Concept] = []
        self.weights = np.empty(0)  # of each member of each concept

    def reset_weights(self, member_count: int) -> None:
        raise NotImplementedError

    def update_weights(self, row: Array, label: int, earlier_probabilities: Array) -> None:
        """The members are judged on the row after it has been learned."""
        raise NotImplementedError

    def predict_members(self, row: Array) -> Array:
        return np.concatenate([concept.predict_members(row) for concept in self.concepts])

    def start_concept(self) -> None:
        self.concepts.append(Concept(self.settings, self.n_features))
        self.reset_weights(len(self.concepts) * self.settings.n_models)

    def learn_source(self, rows: Rows, labels: Array) -> None:
        self.start_concept()
        for row, label in zip(_iterate_dense_rows(rows), labels.tolist(), strict=True):
            self._learn_row(row, label, self.concepts[-1].predict_members(row))

    def run(self, rows: Rows, labels: Array) -> Array:
        votes = np.zeros((len(rows), self.settings.n_classes))
        for t, row in enumerate(_iterate_dense_rows(rows)):
            probabilities = self.predict_members(row)
            own_probabilities = probabilities[-self.settings.n_models :]
            votes[t] = (self.weights * (self.weights > self.settings.threshold)) @ probabilities
            if not votes[t].any():
                votes[t] = own_probabilities.sum(axis=0)
            if len(labels) and labels[t] != UNLABELED:
                self._learn_row(row, int(labels[t]), own_probabilities)
                self.update_weights(row, int(labels[t]), probabilities)
        return convert_weights_to_logits(votes + _MIN_VOTE)

    def _learn_row(self, row: Array, label: int, own_probabilities: Array) -> None:
        if self.concepts[-1].detect_drift(own_probabilities, label):
            self.start_concept()
        self.concepts[-1].learn_row(row, label, self.rng)


def _iterate_dense_rows(rows: Rows) -> Iterator[Array]:
    for start in range(0, len(rows), _BLOCK_ROWS):
        yield from convert_to_dense(rows[start : start + _BLOCK_ROWS].copy_matrix())


class ConceptClassifier(OnlineClassifier):
    source_mode: ClassVar[SourceMode] = "optional"
    required_module: ClassVar[str] = "river"
    scores_are_logits: ClassVar[bool] = True
    config_name: ClassVar[str]
    vote_class: ClassVar[type[ConceptVote]]
    n_models: PositiveInt = 10
    grace_period: PositiveInt = 200
    threshold: Fraction = 0.5
    forgetting: Fraction = 0.9
    columns: SourceColumns = None
    shuffle: bool = True
    random_state: Seed = 0

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        super().check_size(n_features, n_classes, n_sources)
        check_river_tree_size(self.config_name, n_features)

    def build(self, sources: Sources | None) -> Expert:
        parameters = self.n_models, self.grace_period, self.threshold, self.forgetting
        settings = ConceptSettings(self.config_name, self.n_classes_, *parameters)
        vote = self.vote_class(settings, self.n_features_in_, self.random_state)
        for source in sources.each if sources else []:
            vote.learn_source(*source.resample_rows(self.shuffle, self.random_state))
        vote.start_concept()
        return vote
