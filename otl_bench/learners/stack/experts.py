"""Resolve the entries of StackOTL's `experts` parameter to base learners."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.base import clone

from otl_bench._numeric.rows import Rows
from otl_bench._utils.parameters import validate_parameters
from otl_bench.errors import format_unknown_name_error
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import run_expert
from otl_bench.learners.external import Incremental
from otl_bench.learners.stack.base import BaseLearner, Batch, StackContext
from otl_bench.learners.stack.linear import LinearLearner
from otl_bench.learners.stack.meta import MetaFeature
from otl_bench.learners.stack.neighbors import NeighborLearner
from otl_bench.learners.stack.sparse import SparseLearner
from otl_bench.learners.stack.temporal import LabelHistoryLearner, TrackingLearner
from otl_bench.learners.stack.trees import TreeLearner
from otl_bench.registry import get_components

BASE_LEARNERS: dict[str, type[BaseLearner]] = {
    learner.name: learner
    for learner in (SparseLearner, LinearLearner, TreeLearner, NeighborLearner, TrackingLearner, LabelHistoryLearner)
}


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

    def create_members(self, context: StackContext) -> list[_ClassifierMember]:
        is_native = isinstance(self.classifier, OnlineClassifier)
        classifier = clone(self.classifier) if is_native else Incremental(estimator=self.classifier)
        return [_ClassifierMember(classifier, context)]


class _ClassifierMember:
    def __init__(self, classifier: OnlineClassifier, context: StackContext) -> None:
        self.view_name = ""
        sources = context.sources
        if sources and classifier.source_mode != "pretrain" and classifier.uses_sources:
            order = np.concatenate([source.rows.order for source in sources])
            rows = Rows(sources[0].rows.matrix, order, feature_types=sources[0].rows.feature_types)
            labels = np.concatenate([source.labels for source in sources])
            domain = np.arange(len(sources)).repeat([len(source.labels) for source in sources])
            classifier.fit(rows, context.classes[labels], domain, classes=context.classes)
        else:
            classifier.start_without_sources(context.n_features, context.classes)
        self.expert = classifier.expert_
        self.features = [MetaFeature(0.2, 0.2, warmup=5, initial_square=0.0)]  # the scale of its scores is unknown

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        batch.scores[:, :, first_feature] = run_expert(self.expert, batch.rows, batch.labels)
