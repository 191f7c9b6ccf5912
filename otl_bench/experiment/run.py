"""One run: fit a pipeline on the sources, once for each group, and time its pass over a permutation of the target."""

import copy
import random
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.hashing import compute_digest
from otl_bench.config.components import AlgorithmConfig
from otl_bench.evaluation.prequential import evaluate_prequential
from otl_bench.evaluation.search import search_grid
from otl_bench.experiment.constructors import add_import_directory
from otl_bench.experiment.features import SourceSample, can_use_sources, get_features, get_source_sample, get_steps_key
from otl_bench.experiment.models import create_pipeline
from otl_bench.experiment.provenance import describe_machine
from otl_bench.experiment.spec import StreamRunSpec
from otl_bench.experiment.task import Task
from otl_bench.experiment.timing import measure_warm_call
from otl_bench.learners.online import OnlineLearner
from otl_bench.pipeline import TransferPipeline, fit_pipeline
from otl_bench.results.records import RunDetails, RunRecord, RunScores

TRACE_POINTS = 100  # target rows at which the source weights are stored
MAX_MMD_SOURCES = 20  # with each domain as the target, the cost is quadratic in their number


class _FittedModel(NamedTuple):
    learner: OnlineLearner
    algorithm: AlgorithmConfig  # with the tuned values
    tuned_parameters: dict[str, Any]
    target: Rows
    source_names: list[str]
    seconds: float


def execute_run(task: Task, spec: StreamRunSpec, replicate: int) -> RunRecord:
    source_replicate = replicate if task.protocol.resample_sources else None
    model = task.model_cache.get((spec.model_key, source_replicate), partial(_fit_model, task, spec, source_replicate))
    order = task.get_target_order(replicate)[: spec.n_rows]
    y_true = task.target.y[order]
    rows = model.target[order]
    schedule = task.protocol.schedule
    label_seed = task.derive_seed("labels", replicate)

    def copy_learner() -> OnlineLearner:
        _seed_global_generators(spec.algorithm, task.derive_seed("globals", replicate))
        return copy.deepcopy(model.learner)

    evaluate = partial(
        evaluate_prequential,
        X=rows,
        y=task.decode_labels(y_true),
        classes=task.classes,
        **(schedule._replace(label_fraction=0) if spec.is_frozen else schedule)._asdict(),
        time=None if task.target.time is None else task.target.time[order],
        start=task.dataset.start,
        costs=task.costs,
        coverage=task.protocol.coverage,
        random_state=label_seed,
        compute_scores=spec.stores_scores,
    )
    learner, result, seconds = measure_warm_call(copy_learner, evaluate, bool(spec.external_modules))
    details = RunDetails(
        order_seed=task.get_order_seed(replicate),
        source_seed=task.get_source_seed(source_replicate),
        sources=model.source_names,
        columns=rows.n_features,
        machine=describe_machine(),
        tuned=model.tuned_parameters,
        effective_size=getattr(learner, "effective_size_", None),
        label_type=task.dataset.label_type.name,
        initial_prediction=getattr(learner, "initial_prediction_", None),
    )
    source_weights = _sample_source_weights(learner) if model.source_names and not spec.is_frozen else None
    if source_weights is not None:
        details.weighted_sources = list(getattr(learner, "sources_", []))
        if replicate == 1 and len(task.sources) <= MAX_MMD_SOURCES:
            compute = partial(_compute_discrepancies, task, model.algorithm, source_replicate)
            details.mmd = task.permanent_cache.get(("mmd", get_steps_key(model.algorithm.steps)), compute)
    return RunRecord(
        y_true=y_true,
        y_pred=task.encode_labels(result.y_pred),
        seconds=seconds,
        source_seconds=model.seconds,
        details=details,
        scores=RunScores(*result.outputs) if spec.stores_scores else None,
        # A frozen run keeps the task's schedule, so that its metrics have the same no-change predictor.
        is_labeled=schedule.select_labeled_rows(len(rows), label_seed),
        source_weights=source_weights,
        arrivals=result.arrivals,
        true_labels=None if task.target.true_labels is None else task.target.true_labels[order],
    )


def _sample_source_weights(learner: OnlineLearner) -> Array | None:
    weights = getattr(learner, "source_weights_", None)
    if weights is None:
        return None
    weights = np.asarray(weights, float)
    names = getattr(learner, "sources_", [])
    if weights.ndim != 2 or weights.shape[1] != len(names):
        raise ValueError(
            f"source_weights_ has the shape {weights.shape}; expected a column for each of sources_={names}"
        )
    return weights[np.linspace(0, len(weights) - 1, min(TRACE_POINTS, len(weights))).astype(int)]


def _seed_global_generators(algorithm: AlgorithmConfig, seed: int) -> None:
    """External code may use them. It has a process to itself, so no other thread interferes."""
    if algorithm.external_modules:
        random.seed(seed)
        np.random.seed(seed)


def _fit_model(task: Task, spec: StreamRunSpec, source_replicate: int | None) -> _FittedModel:
    if spec.external_modules:
        add_import_directory(spec.config_directory)
    algorithm = spec.algorithm
    tuned_parameters = {}
    if algorithm.tune:
        key = ("tune", compute_digest(algorithm.get_canonical_form()))
        tuned_parameters = task.permanent_cache.get(key, partial(tune_algorithm, task, algorithm, spec.tuning_metric))
        algorithm = algorithm.replace_parameters(tuned_parameters)
    seed = task.get_source_seed(source_replicate)

    def create_seeded_pipeline() -> TransferPipeline:
        _seed_global_generators(algorithm, seed)
        return create_pipeline(task, algorithm, seed, spec.n_rows)

    target = get_features(task, algorithm.steps, source_replicate).target
    if not can_use_sources(task, algorithm.steps):
        return _FittedModel(create_seeded_pipeline().steps[-1], algorithm, tuned_parameters, target, [], 0.0)
    sample = get_source_sample(task, source_replicate)
    order = get_training_order(task, algorithm, sample, spec.only_source, seed)
    fit = partial(fit_pipeline, sources=sample.data, classes=task.classes, order=order)
    pipeline, _, seconds = measure_warm_call(create_seeded_pipeline, fit, bool(spec.external_modules))
    if not pipeline.pretrain:
        return _FittedModel(pipeline.learner_, algorithm, tuned_parameters, target, [], 0.0)
    source_names = [spec.only_source] if spec.only_source else list(task.sources)
    return _FittedModel(pipeline.learner_, algorithm, tuned_parameters, target, source_names, seconds)


def get_training_order(
    task: Task, algorithm: AlgorithmConfig, sample: SourceSample, only_source: str | None, seed: int
) -> Array:
    order = sample.orders[only_source] if only_source else np.concatenate(list(sample.orders.values()))
    if algorithm.spec and not algorithm.spec.has_parameter("shuffle") and task.protocol.order != "stored":
        return order[np.random.RandomState(seed).permutation(len(order))]  # such a learner trains in the given order
    return order


def tune_algorithm(task: Task, algorithm: AlgorithmConfig, metric: str) -> dict[str, Any]:
    seed = task.get_source_seed(None)

    def create_candidate(parameters: dict[str, Any], horizon: int) -> TransferPipeline:
        _seed_global_generators(algorithm, seed)
        return create_pipeline(task, algorithm.replace_parameters(parameters), seed, horizon)

    return search_grid(
        create_candidate,
        algorithm.tune,
        get_source_sample(task, None).data,
        task.classes,
        metric=metric,
        costs=task.costs,
        coverage=task.protocol.coverage,
        schedule=task.protocol.schedule,
        shuffle=task.protocol.order != "file",
        allows_lookahead=task.dataset.allows_lookahead,
        random_state=seed,
    ).best_parameters


def _compute_discrepancies(task: Task, algorithm: AlgorithmConfig, source_replicate: int | None) -> dict[str, float]:
    from otl_bench.adaptation.discrepancy import compute_source_discrepancies

    features = get_features(task, algorithm.steps, source_replicate)
    orders = get_source_sample(task, source_replicate).orders
    masks = features.sources.steps.masks
    sources = [(features.sources.rows[order], masks[name]) for name, order in orders.items()]
    return dict(zip(task.sources, compute_source_discrepancies(sources, features.target), strict=True))
