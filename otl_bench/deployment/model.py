"""A deployment's fitted pipeline, and the events that it has processed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Rows, is_table, select_columns
from otl_bench.datasets.file_matrices import fold_columns
from otl_bench.deployment.definition import Definition, StoredSources
from otl_bench.deployment.description import build_model, list_imports
from otl_bench.deployment.inputs import TableInput
from otl_bench.deployment.labels import create_label_codec
from otl_bench.evaluation.prequential import overrides_prequential, run_events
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
        self.codec = create_label_codec(definition, labels)
        self.pipeline = pipeline
        self.position = 0  # the number of events
        learner_labels: Any = getattr(self.codec, "learner_labels", ())  # by class number
        self.learner_labels = learner_labels if len(learner_labels) else None  # None for numeric labels
        costs = definition.costs
        self.costs = dict(zip(learner_labels.tolist(), costs, strict=False)) if costs else None
        self._kept_columns = None if definition.kept_columns is None else np.array(definition.kept_columns)
        self._generators = _GlobalGenerators() if any(list_imports(definition.model)) else None

    @classmethod
    def fit(cls, definition: Definition, labels: Sequence[Any], sources: StoredSources) -> Self:
        model = cls(definition, labels, TransferPipeline([]))
        data, learner_labels = sources.data, model.learner_labels
        if data.y is not None:
            data = replace(data, y=definition.label_type.decode_labels(data.y, learner_labels))
        if is_table(data.X) and isinstance(definition.input, TableInput):
            data = replace(data, X=definition.input.convert_frame(definition.locate_images(data.X)))
        # A study runs on one thread, and the last bits of a product depend on their number.
        with threadpool_limits(1 if definition.is_study else None, "blas"), model._isolate_generators():
            pipeline = build_model(definition.model)
            if overrides_prequential(pipeline._get_learner()):
                raise ValueError(
                    f"{type(pipeline.steps[-1]).__name__} overrides prequential, which cannot predict a row without "
                    "learning it; put its logic in the expert that `build` returns"
                )
            classes = None if learner_labels is None else np.sort(learner_labels)
            model.pipeline = fit_pipeline(pipeline, data, classes, sources.order)
        return model

    def transform_rows(self, texts: Sequence[str]) -> Rows:
        return self.transform_input(self.definition.input.decode_rows(texts))

    def transform_input(self, X: Any) -> Rows:
        X = self.definition.locate_images(X)
        if self._kept_columns is not None and (n_spare := self.definition.n_spare_columns):
            return self.pipeline.transform_rows(fold_columns(X, self._kept_columns, n_spare))
        return self.pipeline.transform_rows(select_columns(X, self._kept_columns))

    @property
    def has_outputs(self) -> bool:
        """Whether a prediction has probabilities or an interval."""
        return self.learner_labels is None or self.pipeline.learner_.has_probabilities

    def run_events(
        self, rows: Rows, values: Sequence[Any], origins: Sequence[int] | None = None
    ) -> tuple[Array, Array | None]:
        """Return the predictions and their outputs. They and `values` are as in the journal, with None for no label.

        `origins` has the position of each row's first event. The default is that of its own.
        """
        labels = self.codec.convert_to_learner(values)
        if self.learner_labels is None:  # a classifier recognises a row by its values
            keys = np.arange(len(rows)) + self.position + 1 if origins is None else np.array(origins, np.int64)
            rows = rows.attach_keys(keys)
        learner, has_outputs = self.pipeline.learner_, self.has_outputs
        with self._isolate_generators():
            predictions, scores = run_events(learner, rows, labels, ~mark_labeled(labels), self.costs, has_outputs)
        self.position += len(labels)
        return self.codec.convert_from_learner(predictions, scores if has_outputs else None)

    def predict_rows(self, rows: Rows) -> tuple[Array, Array | None]:
        return self.run_events(rows, [None] * len(rows))

    def _isolate_generators(self) -> Any:
        return self._generators.install_states() if self._generators else nullcontext()
