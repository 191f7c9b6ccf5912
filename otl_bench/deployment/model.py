"""A deployment's fitted pipeline, and the events that it has processed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array, Rows, is_table, select_columns
from otl_bench.deployment.definition import Definition, StoredSources
from otl_bench.deployment.description import build_model, list_imports
from otl_bench.deployment.inputs import TableInput
from otl_bench.deployment.labels import Classes
from otl_bench.evaluation.prequential import overrides_prequential, run_events
from otl_bench.learners.experts import convert_logits_to_probabilities
from otl_bench.pipeline import TransferPipeline, fit_pipeline


class _GlobalGenerators:
    """A user's class may draw from the global generators. It gets its own states of them, so a replay repeats it."""

    def __init__(self) -> None:
        self.states: Any = random.Random(0).getstate(), np.random.RandomState(0).get_state()

    @contextmanager
    def install_states(self) -> Iterator[None]:
        self._swap_states()
        try:
            yield
        finally:
            self._swap_states()

    def _swap_states(self) -> None:
        states, self.states = self.states, (random.getstate(), np.random.get_state())
        random.setstate(states[0])
        np.random.set_state(states[1])


class LiveModel:
    def __init__(self, definition: Definition, labels: Sequence[Any], pipeline: TransferPipeline) -> None:
        self.definition = definition
        self.classes = Classes(labels, uses_codes=definition.is_study)
        self.pipeline = pipeline
        self.position = 0  # the number of events
        self.costs = dict(zip(self.classes.learner_labels.tolist(), definition.costs, strict=False)) or None
        self._kept_columns = None if definition.kept_columns is None else np.array(definition.kept_columns)
        self._generators = _GlobalGenerators() if any(list_imports(definition.model)) else None

    @classmethod
    def fit(cls, definition: Definition, labels: Sequence[Any], sources: StoredSources) -> Self:
        model = cls(definition, labels, TransferPipeline([]))
        data, learner_labels = sources.data, model.classes.learner_labels
        if data.y is not None:
            data = replace(data, y=learner_labels[data.y])
        if is_table(data.X) and isinstance(definition.input, TableInput):
            data = replace(data, X=definition.input.convert_frame(data.X))
        # A study runs on one thread, and the last bits of a product depend on their number.
        with threadpool_limits(1 if definition.is_study else None, "blas"), model._isolate_generators():
            pipeline = build_model(definition.model)
            if overrides_prequential(pipeline._get_learner()):
                raise ValueError(
                    f"{type(pipeline.steps[-1]).__name__} overrides prequential, which cannot predict a row without "
                    "learning it; put its logic in the expert that `build` returns"
                )
            model.pipeline = fit_pipeline(pipeline, data, np.sort(learner_labels), sources.order)
        return model

    def transform_rows(self, texts: Sequence[str]) -> Rows:
        return self.transform_input(self.definition.input.decode_rows(texts))

    def transform_input(self, X: Any) -> Rows:
        return self.pipeline.transform_rows(select_columns(X, self._kept_columns))

    def run_events(self, rows: Rows, numbers: Sequence[int]) -> tuple[Array, Array | None]:
        """`numbers` has each label's class, or UNLABELED. Return the predictions and probabilities, by class number."""
        is_prediction = np.equal(numbers, UNLABELED)
        labels = np.where(is_prediction, UNLABELED, self.classes.indices[numbers])
        learner = self.pipeline.learner_
        has_probabilities = learner.has_probabilities
        with self._isolate_generators():
            indices, scores = run_events(learner, rows, labels, is_prediction, self.costs, has_probabilities)
        self.position += len(labels)
        if scores is None or not has_probabilities:
            return self.classes.numbers[indices], None
        return self.classes.numbers[indices], convert_logits_to_probabilities(scores)[:, self.classes.indices]

    def _isolate_generators(self) -> Any:
        return self._generators.install_states() if self._generators else nullcontext()
