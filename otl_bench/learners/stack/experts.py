"""Resolve the entries of StackOTL's `experts` parameter to base learners."""

from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.base import clone

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.parameters import validate_parameters
from otl_bench.errors import format_unknown_name_error
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import run_expert
from otl_bench.learners.external import Incremental
from otl_bench.learners.stack.base import Batch, Member, StackContext
from otl_bench.learners.stack.linear import create_linear_members
from otl_bench.learners.stack.neighbors import create_neighbor_members
from otl_bench.learners.stack.settings import (
    BaseLearner,
    LabelHistoryLearner,
    LinearLearner,
    NeighborLearner,
    SparseLearner,
    TrackingLearner,
    TreeLearner,
)
from otl_bench.learners.stack.sparse import create_sparse_members
from otl_bench.learners.stack.temporal import create_label_history_members, create_tracking_members
from otl_bench.learners.stack.trees import create_tree_members
from otl_bench.registry import get_components

_MEMBER_FACTORIES: dict[type[BaseLearner], Callable[[Any, StackContext], Sequence[Member]]] = {
    SparseLearner: create_sparse_members,
    LinearLearner: create_linear_members,
    TreeLearner: create_tree_members,
    NeighborLearner: create_neighbor_members,
    TrackingLearner: create_tracking_members,
    LabelHistoryLearner: create_label_history_members,
}
BASE_LEARNERS = {learner.name: learner for learner in _MEMBER_FACTORIES}


def create_members(learner: BaseLearner, context: StackContext) -> Sequence[Member]:
    """Return one member for each view that the learner applies to."""
    if isinstance(learner, _ClassifierLearner):
        return [_ClassifierMember(learner.classifier, context)]
    return _MEMBER_FACTORIES[type(learner)](learner, context)


def resolve_experts(entries: Any) -> list[BaseLearner]:
    """An entry is a name, a mapping of `name` and parameters, or an object. The name "default" stands for the six."""
    learners: list[BaseLearner] = []
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        if isinstance(entry, str) and entry == "default":
            learners += [learner() for learner in BASE_LEARNERS.values()]
            continue
        if isinstance(entry, str | Mapping):
            entry = _create_expert({"name": entry} if isinstance(entry, str) else dict(entry))
        if not isinstance(entry, BaseLearner):
            entry = _ClassifierLearner(classifier=entry)
        validate_parameters(entry)
        learners.append(entry)
    return learners


def _create_expert(parameters: dict[str, Any]) -> Any:
    name = str(parameters.pop("name", ""))
    if ":" in name:
        return resolve_name(name)(**parameters)
    algorithms = get_components("algorithm")
    if name not in BASE_LEARNERS and name not in algorithms:
        names = ["default", *BASE_LEARNERS, *algorithms]
        raise ValueError(f"StackOTL: {format_unknown_name_error('expert', name, names)}")
    expert = (BASE_LEARNERS.get(name) or algorithms[name].load_class())()
    for key in parameters:
        if key not in expert.get_params():
            raise ValueError(f"StackOTL, expert {name}: {format_unknown_name_error('key', key, expert.get_params())}")
    return expert.set_params(**parameters)


class _ClassifierLearner(BaseLearner):
    """Any online classifier, on the features that StackOTL receives."""

    classifier: Any = None


class _ClassifierMember:
    def __init__(self, estimator: Any, context: StackContext) -> None:
        classifier = clone(estimator) if isinstance(estimator, OnlineClassifier) else Incremental(estimator=estimator)
        self.view_name = ""
        sources = context.sources
        if sources and classifier.source_mode != "pretrain" and classifier.uses_sources:
            order = np.concatenate([source.rows.order for source in sources])
            rows = Rows(sources[0].rows.matrix, order, feature_types=sources[0].rows.feature_types)
            labels = np.concatenate([source.labels for source in sources])
            domain = np.arange(len(sources)).repeat([len(source.labels) for source in sources])
            classifier.fit(rows, context.classes[labels], domain, classes=context.classes)
        else:
            classifier.start_without_sources(context.n_features, context.classes, context.feature_types)
        self.classifier = classifier
        self.score_names = ["classifier"]

    def run(self, batch: Batch) -> Array:
        rows = self.classifier._scale_rows(batch.rows, batch.labels)
        return run_expert(self.classifier.expert_, rows, batch.labels)[None]
