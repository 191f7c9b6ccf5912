"""Turn a config into a plan: its groups of runs, each with a key that digests everything that determines them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from otl_bench._utils.hashing import compute_digest
from otl_bench._utils.schedule_values import SCHEDULE_KEYS
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.dataset_base import DatasetConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config
from otl_bench.config.section import ConfigError
from otl_bench.config.selection import Selection
from otl_bench.datasets.domain import Dataset
from otl_bench.evaluation.metrics import requires_scores
from otl_bench.experiment.datasets import load_configured_dataset
from otl_bench.experiment.encoders import resolve_encoders, uses_embeddings
from otl_bench.experiment.fingerprint import compute_code_fingerprint
from otl_bench.experiment.jobs import Plan
from otl_bench.experiment.manifest import build_manifest, describe_algorithm
from otl_bench.experiment.spec import StreamRunSpec
from otl_bench.experiment.task import Task
from otl_bench.experiment.task_builder import TaskLayout, build_tasks, check_algorithm, check_text_column
from otl_bench.experiment.task_rows import resize_task
from otl_bench.experiment.variants import AlgorithmVariant, list_variants
from otl_bench.limits import MAX_RUNS
from otl_bench.registry import get_exports
from otl_bench.results.records import FROZEN, Manifest, RunGroup, Variant

_RUN_MODULE = "otl_bench.experiment.run"


def build_plan(config: Config, selection: Selection) -> Plan:
    """Load the data and plan the runs. Raise InputError for an invalid config."""
    with config.locate_errors():
        if isinstance(config.experiment, ExperimentConfig):
            return _build_stream_plan(config, selection)
        from otl_bench.experiment.ratings import build_rating_plan

        return build_rating_plan(config, selection)


def _build_stream_plan(config: Config[ExperimentConfig], selection: Selection) -> Plan:
    algorithms = selection.select_algorithms(config.experiment)
    preset = selection.apply_overrides(config.experiment.resolve_defaults(config.experiment.dataset.is_ordered))
    load_dataset = partial(
        load_configured_dataset,
        config_directory=config.directory,
        seed=preset.seed,
        n_streams=preset.replicates if preset.order == "stored" else 1,
    )
    # An algorithm's input must not depend on which others are selected, so raw text is loaded separately.
    datasets = {
        keep_text: load_dataset(config.experiment.dataset, keep_text=keep_text)
        for keep_text in sorted({uses_embeddings(algorithm) for algorithm in algorithms})
    }
    if True in datasets:  # before the encoder is resolved, which may download it
        check_text_column(datasets[True], config.experiment)
    keep_text, dataset = next(iter(datasets.items()))
    configured = config.experiment.resolve_defaults(dataset.is_ordered)
    experiment = selection.apply_overrides(configured)
    full_layout = experiment.resolve_tasks(list(dataset.domains))
    layout = {name: full_layout[name] for name in selection.select_names("task", list(full_layout))}
    get_tasks = cache(partial(_build_task_set, experiment, datasets, load_dataset, layout))
    plan = Plan(build_manifest(experiment, dataset, get_tasks(keep_text, None), layout), {})
    plan.manifest.partial = selection.describe_omissions(configured, len(layout), len(full_layout))
    variants = list(list_variants(config, algorithms))
    templates = _build_spec_templates(config, plan.manifest, variants, dataset)
    get_fingerprint = cache(Task.compute_fingerprint)
    for task_name in layout:
        for item, template in zip(variants, templates, strict=True):
            with _locate_in_sweep(item.variant):
                task = get_tasks(uses_embeddings(item.algorithm), item.task_point)[task_name]
                n_rows = _count_stream_rows(task, item.n_rows)
            if task.sources or not item.variant.ablation:
                _add_groups(
                    plan, replace(template, n_rows=n_rows), item.variant, task_name, task, get_fingerprint(task)
                )
        if len(plan.manifest.groups) * experiment.replicates > MAX_RUNS:
            raise ConfigError(("replicates",), f"the experiment has more runs than the limit of {MAX_RUNS:,}")
    for algorithm in algorithms:
        task = get_tasks(uses_embeddings(algorithm), None)[task_name]
        plan.manifest.algorithms[str(algorithm.label)] = describe_algorithm(algorithm, task)
    return plan


def _build_task_set(
    experiment: ExperimentConfig,
    datasets: dict[bool, Dataset],
    load_dataset: Callable[[DatasetConfig], Dataset],
    layout: TaskLayout,
    keep_text: bool,
    point: tuple[int, int] | None,
) -> dict[str, Task]:
    """`point` is the number of a sweep that changes the tasks, and the index of its value."""
    setting = point and (experiment.sweep[point[0]].parameter, experiment.sweep[point[0]].values[point[1]])
    if setting and setting[0] in experiment.dataset.sweep_keys:
        return build_tasks(experiment, load_dataset(experiment.dataset.model_copy(update=dict([setting]))), layout)
    if setting and setting[0] in SCHEDULE_KEYS:
        return build_tasks(experiment.model_copy(update=dict([setting])), datasets[keep_text], layout)
    tasks = build_tasks(experiment, datasets[keep_text], layout)
    return {name: resize_task(task, *setting) for name, task in tasks.items()} if setting else tasks


@contextmanager
def _locate_in_sweep(variant: Variant) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        if variant.sweep_index is None:
            raise
        raise ConfigError(("sweep", variant.sweep_number, "values", variant.sweep_index), str(error)) from None


def _build_spec_templates(
    config: Config, manifest: Manifest, variants: list[AlgorithmVariant], dataset: Dataset
) -> list[StreamRunSpec]:
    """Return what each variant's specs share on all tasks. `model_key` digests only the code and the settings."""
    get_code_fingerprint = cache(partial(compute_code_fingerprint, config_directory=config.directory))
    templates = []
    for algorithm, algorithm_index, variant, *_ in variants:
        resolved, revisions = resolve_encoders(algorithm, config.directory, dataset)
        added_modules = [get_exports()["TextEmbedder"]] if revisions and not uses_embeddings(algorithm) else []
        modules = (_RUN_MODULE, *algorithm.builtin_modules, *added_modules, *algorithm.external_modules)
        manifest.encoder_revisions.update(revisions)
        metric = str(manifest.tuning_metric) if algorithm.tune else ""
        template = StreamRunSpec(
            key="",
            model_key=compute_digest(algorithm.get_canonical_form(), get_code_fingerprint(modules), revisions, metric),
            modules=modules,
            code_fingerprint=get_code_fingerprint(modules),
            config_directory=config.directory,
            external_modules=algorithm.external_modules,
            holds_gil=bool(algorithm.spec and algorithm.spec.holds_gil),
            algorithm=resolved,
            algorithm_index=algorithm_index,
            stores_scores=requires_scores(manifest.metric_names),
            tuning_metric=metric,
            is_frozen=variant == FROZEN,
        )
        templates.append(template)
    return templates


def _count_stream_rows(task: Task, requested_count: int | None) -> int:
    max_rows = len(task.get_target_order(1)) if task.protocol.order == "stored" else len(task.target.y)
    if (requested_count or 0) > max_rows:
        raise ConfigError((), f"the target {task.target_name!r} has only {max_rows:,} rows")
    return requested_count or max_rows


def _add_groups(
    plan: Plan, template: StreamRunSpec, variant: Variant, task_name: str, task: Task, fingerprint: str
) -> None:
    algorithm = template.algorithm
    check_algorithm(task, algorithm, template.algorithm_index)
    for only_source in task.sources if runs_on_each_source(algorithm, task) else [None]:
        model_key = compute_digest(fingerprint, template.model_key, only_source, template.n_rows)
        key = compute_digest(model_key, "frozen") if template.is_frozen else model_key
        plan.work.setdefault(key, (task, replace(template, key=key, model_key=model_key, only_source=only_source)))
        group = RunGroup(
            key=key, task=task_name, algorithm=str(algorithm.label), only_source=only_source, **variant._asdict()
        )
        plan.manifest.groups.append(group)


def runs_on_each_source(algorithm: AlgorithmConfig, task: Task) -> bool:
    source_mode = algorithm.spec.source_mode if algorithm.spec else None
    if source_mode == "each_if_heterogeneous":
        return any(task.get_feature_mask(source) is not None for source in task.sources)
    return source_mode == "each"
