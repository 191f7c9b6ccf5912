"""Define a deployment from a Python caller's model and sources."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, convert_to_matrix
from otl_bench.deployment.definition import Definition, FileLayout, StoredSources
from otl_bench.deployment.description import Describer
from otl_bench.deployment.inputs import InputColumn, MatrixInput, TableInput
from otl_bench.evaluation.prequential import check_class_arguments
from otl_bench.learners.conformal import validate_coverage
from otl_bench.learners.costs import Costs, encode_costs
from otl_bench.learners.external import Incremental, IncrementalRegressor
from otl_bench.learners.inputs import SourceData, encode_labels, validate_labels
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.row_by_row import get_estimator_type
from otl_bench.learners.sources import resolve_source_masks, validate_domain, validate_sample_weight
from otl_bench.pipeline import TransferPipeline
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.chain import accepts_tables, complete_steps
from otl_bench.preprocessing.tabular import TabularEncoder
from otl_bench.schema.columns import CellFormat, ColumnType, get_declared_types
from otl_bench.schema.frames import convert_to_frame, is_table_like
from otl_bench.schema.images import build_string_frame, list_image_columns
from otl_bench.schema.inference import Schema, infer_schema
from otl_bench.schema.label_types import NUMERIC


def define_from_model(
    model: Any, data: SourceData, classes: Any, costs: Costs | None, coverage: float
) -> tuple[Definition, list[Any], StoredSources]:
    """Return the definition, the class labels and the sources. A table is converted once, as `load_files` does it."""
    if not isinstance(model, OnlineLearner | TransferPipeline):
        model = (IncrementalRegressor if get_estimator_type(model) == "regressor" else Incremental)(estimator=model)
    model = copy.deepcopy(model)
    pipeline = model if isinstance(model, TransferPipeline) else TransferPipeline([model])
    learner = pipeline._get_learner()
    first_step = pipeline.steps[0] if len(pipeline.steps) > 1 else None
    is_raw = not learner.encodes_tables or not isinstance(first_step, Step | None)
    X, form = _convert_sources(data.X, first_step, is_raw)
    label_name = getattr(data.y, "name", None)
    y: Any = learner._convert_labels(data.y)
    y = None if y is None else validate_labels(y, X.shape[0], "Deployment.create")
    is_numeric = learner.label_type is NUMERIC
    check_class_arguments(learner, classes, costs)
    validate_coverage(coverage)
    labels = np.empty(0) if is_numeric else _find_classes(y, classes)
    domain = validate_domain(data.domain, X.shape[0])
    names = np.unique(domain).tolist()
    selection = getattr(learner, "columns", None) if pipeline.columns is None else pipeline.columns
    masks = resolve_source_masks(selection, names, X.shape[1], getattr(X, "columns", None))
    numbers = y if y is None or is_numeric else encode_labels(y, labels)
    weights = validate_sample_weight(data.sample_weight, X.shape[0])
    data = SourceData(X, numbers, domain, weights, dict(zip(names, masks, strict=True)), pairs=data.pairs)
    pipeline.columns = None
    if hasattr(learner, "columns"):
        learner.columns = None
    ignored_columns = [] if label_name is None else [str(label_name)]
    if form:
        schema, data = _convert_table(data, first_step, is_raw)
        ignored_columns += [record.name for record in schema.records if record.dropped_reason]
        model_input: Any = TableInput(columns=describe_columns(data, schema.formats, not is_raw), form=form)
    else:
        target: Any = data.pairs[1] if data.pairs else X
        has_missing = isinstance(X, np.ndarray) and bool(np.isnan(X).any())
        model_input = MatrixInput(n_columns=target.shape[1], is_sparse=sp.issparse(target), allows_missing=has_missing)
    definition = Definition(
        algorithm=learner._get_model_name(),
        model=describe_pipeline(pipeline, Describer(), data.X),
        input=model_input,
        ignored_columns=ignored_columns,
        source_names=[] if y is None else names,
        is_target=y is None,
        n_classes=len(labels),
        coverage=coverage if is_numeric else None,
        has_fixed_classes=classes is not None,
        costs=[] if costs is None else encode_costs(costs, labels).tolist(),
        files=FileLayout(label=None if label_name is None else str(label_name)),
    )
    return definition, labels.tolist(), StoredSources(data, None)


def _find_classes(y: Any, classes: Any) -> Array:
    if y is None and classes is None:
        raise ValueError("a deployment needs the sources' labels `y` or, without sources, `classes`")
    labels = np.unique(y if classes is None else classes)
    if not all(isinstance(label, int | float | str) for label in labels.tolist()):
        raise ValueError(f"the labels must be text or numbers, not {labels.dtype}")
    return labels


def describe_pipeline(pipeline: TransferPipeline, describer: Describer, X: Any) -> Any:
    """An encoder's models are pinned, so that a replay gets the same embeddings from any working directory."""
    if list_image_columns(X):
        pipeline.steps = [*complete_steps(pipeline.steps[:-1], X), pipeline.steps[-1]]
    for step in pipeline.steps:
        if hasattr(step, "pin_models"):
            step.pin_models(get_declared_types(X))
    return describer.describe(pipeline)


def describe_columns(data: SourceData, formats: Mapping[str, CellFormat], is_encoded: bool) -> list[InputColumn]:
    """`data.X` is a converted table."""
    counts = (data.X if data.columns is None else data.mask_features()).count()
    return [
        InputColumn(
            name=name,
            type=column_type,
            format=formats.get(name, CellFormat(".", unit="")),
            accepts_words=is_encoded and column_type == "numeric" and not counts[name],
        )
        for name, column_type in get_declared_types(data.X).items()
    ]


def _convert_sources(X: Any, first_step: Any, is_raw: bool) -> tuple[Any, Any]:
    """Return a DataFrame and the form in which the first step gets it, or a matrix and None."""
    if is_table_like(X) and not getattr(first_step, "requires_pairs", False):
        form = "table" if not is_raw else "records" if isinstance(X, list) else "frame"
        frame = convert_to_frame(X)
        return frame.set_axis(list(map(str, frame.columns)), axis=1), form
    if not sp.issparse(X) and (is_raw or accepts_tables(first_step)) and np.ndim(X) == 1:
        return build_string_frame(list(X), detects_images=not is_raw), "texts" if is_raw else "table"
    if isinstance(first_step, TabularEncoder):
        return first_step._convert_array(X, reset=True), "table"
    return (np.asarray(X, float) if is_raw and not sp.issparse(X) else convert_to_matrix(X)), None


def _convert_table(data: SourceData, first_step: Any, is_raw: bool) -> tuple[Schema, SourceData]:
    """Another library's step gets each column with the type of its dtype."""
    frame = data.mask_features()
    if is_raw:
        schema, table = infer_schema([frame], {name: _get_stored_type(column) for name, column in frame.items()})
    else:
        encoder = getattr(first_step, "tabular", first_step)
        encoder = encoder if isinstance(encoder, TabularEncoder) else TabularEncoder()
        schema, table = encoder.infer_schema(frame, data.y, data.domain, not hasattr(encoder, "n_features_in_"))
        encoder.set_params(types=None, ignore=None)  # they may name columns that are now dropped
    is_kept = frame.columns.isin(schema.types)
    masks = {name: mask if mask is None else mask[is_kept] for name, mask in data.columns.items()}
    return schema, replace(data, X=table, columns=masks)


def _get_stored_type(column: pd.Series) -> ColumnType:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categorical"
    return "numeric" if column.dtype.kind in "fiubm" else "datetime" if column.dtype.kind == "M" else "text"
