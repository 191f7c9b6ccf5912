"""Turn a config into a plan: its groups of runs, each with a key that digests everything that determines them."""

from functools import cache, partial
from typing import NamedTuple

from otl_bench._utils.hashing import compute_digest
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config
from otl_bench.config.section import ConfigError
from otl_bench.config.selection import Selection
from otl_bench.evaluation.metrics import requires_scores
from otl_bench.experiment.constructors import inspect_user_classes
from otl_bench.experiment.datasets import load_configured_dataset
from otl_bench.experiment.encoders import resolve_encoders, uses_embeddings
from otl_bench.experiment.fingerprint import compute_code_fingerprint
from otl_bench.experiment.jobs import Plan
from otl_bench.experiment.manifest import build_manifest, describe_algorithm
from otl_bench.experiment.spec import ClassifierRunSpec
from otl_bench.experiment.task import Task
from otl_bench.experiment.task_builder import build_tasks, check_algorithm, check_text_column
from otl_bench.limits import MAX_RUNS
from otl_bench.results.records import RunGroup

_RUN_MODULE = "otl_bench.experiment.run"


class _Variant(NamedTuple):
    """An algorithm as configured, or at one value of the sweep."""

    algorithm: AlgorithmConfig
    algorithm_index: int
    sweep_index: int | None
    n_rows: int | None  # None for the whole target
    modules: tuple[str, ...]
    code_fingerprint: str
    encoder_revisions: dict[str, str]
    digest: str


def build_plan(config: Config, selection: Selection) -> Plan:
    """Load the data and plan the runs. Raise InputError for an invalid config."""
    with config.locate_errors():
        if isinstance(config.experiment, ExperimentConfig):
            return _build_classification_plan(config, selection)
        from otl_bench.experiment.ratings import build_rating_plan

        return build_rating_plan(config, selection)


def _build_classification_plan(config: Config[ExperimentConfig], selection: Selection) -> Plan:
    algorithms = selection.select_algorithms(config.experiment)
    # An algorithm's input must not depend on which others are selected, so raw text is loaded separately.
    datasets = {
        keep_text: load_configured_dataset(config.experiment.dataset, config.directory, keep_text)
        for keep_text in sorted({uses_embeddings(algorithm) for algorithm in algorithms})
    }
    if True in datasets:  # before the encoder is resolved, which may download it
        check_text_column(datasets[True], config.experiment)
    keep_text, dataset = next(iter(datasets.items()))
    configured = config.experiment.resolve_defaults(dataset.is_ordered)
    experiment = selection.apply_overrides(configured)
    full_layout = experiment.resolve_tasks(list(dataset.domains))
    layout = {name: full_layout[name] for name in selection.select_names("task", list(full_layout))}
    task_sets = {key: build_tasks(experiment, value, layout) for key, value in datasets.items()}
    plan = Plan(build_manifest(experiment, dataset, task_sets[keep_text]), {})
    plan.manifest.partial = selection.describe_omissions(configured, len(layout), len(full_layout))
    variants = _build_variants(config, algorithms)
    for task_name in layout:
        tasks = {key: task_set[task_name] for key, task_set in task_sets.items()}
        fingerprints = {key: task.compute_fingerprint() for key, task in tasks.items()}
        for variant in variants:
            keep_text = uses_embeddings(variant.algorithm)
            _add_groups(plan, config, variant, task_name, tasks[keep_text], fingerprints[keep_text])
        if len(plan.manifest.groups) * experiment.replicates > MAX_RUNS:
            raise ConfigError(("replicates",), f"the experiment has more runs than the limit of {MAX_RUNS:,}")
    for algorithm in algorithms:
        plan.manifest.algorithms[str(algorithm.label)] = describe_algorithm(
            algorithm, tasks[uses_embeddings(algorithm)]
        )
    return plan


def _add_groups(
    plan: Plan, config: Config[ExperimentConfig], variant: _Variant, task_name: str, task: Task, fingerprint: str
) -> None:
    algorithm = variant.algorithm
    check_algorithm(task, algorithm, variant.algorithm_index)
    max_rows = len(task.get_target_order(1)) if task.protocol.order == "stored" else len(task.target.y)
    n_rows = variant.n_rows or max_rows
    if n_rows > max_rows:
        message = f"the target {task.target_name!r} has only {max_rows:,} rows"
        raise ConfigError(("sweep", "values", variant.sweep_index or 0), message)
    plan.manifest.encoder_revisions.update(variant.encoder_revisions)
    for only_source in task.sources if _runs_on_each_source(algorithm, task) else [None]:
        spec = ClassifierRunSpec(
            key=compute_digest(fingerprint, variant.digest, only_source, n_rows),
            modules=variant.modules,
            code_fingerprint=variant.code_fingerprint,
            config_directory=config.directory,
            external_modules=algorithm.external_modules,
            algorithm=algorithm,
            algorithm_index=variant.algorithm_index,
            only_source=only_source,
            n_rows=n_rows,
            stores_scores=requires_scores(plan.manifest.metric_names),
        )
        plan.work[spec.key] = task, spec
        group = RunGroup(
            key=spec.key,
            task=task_name,
            algorithm=str(algorithm.label),
            only_source=only_source,
            sweep_index=variant.sweep_index,
        )
        plan.manifest.groups.append(group)


def _runs_on_each_source(algorithm: AlgorithmConfig, task: Task) -> bool:
    source_mode = algorithm.spec.source_mode if algorithm.spec else None
    if source_mode == "each_if_heterogeneous":
        return any(task.get_feature_mask(source) is not None for source in task.sources)
    return source_mode == "each"


def _build_variants(config: Config[ExperimentConfig], algorithms: list[AlgorithmConfig]) -> list[_Variant]:
    experiment = config.experiment
    get_fingerprint = cache(partial(compute_code_fingerprint, config_directory=config.directory))

    def build_variant(
        original: AlgorithmConfig, algorithm: AlgorithmConfig, sweep_index: int | None = None, n_rows: int | None = None
    ) -> _Variant:
        modules = (_RUN_MODULE, *algorithm.builtin_modules, *algorithm.external_modules)
        resolved, revisions = resolve_encoders(algorithm, config.directory)
        digest = compute_digest(algorithm.get_canonical_form(), get_fingerprint(modules), revisions)
        index = experiment.algorithms.index(original)
        return _Variant(resolved, index, sweep_index, n_rows, modules, get_fingerprint(modules), revisions, digest)

    variants = [build_variant(algorithm, algorithm) for algorithm in algorithms]
    if sweep := experiment.sweep:
        swept_algorithms = _select_swept_algorithms(config, algorithms)
        for index, value in enumerate(sweep.values):
            for algorithm in swept_algorithms:
                if sweep.parameter == "rows":
                    variants.append(build_variant(algorithm, algorithm, index, value))
                else:
                    variants.append(
                        build_variant(algorithm, algorithm.replace_parameters({sweep.parameter: value}), index)
                    )
    return variants


def _select_swept_algorithms(
    config: Config[ExperimentConfig], algorithms: list[AlgorithmConfig]
) -> list[AlgorithmConfig]:
    """Select the algorithms that have the sweep's parameter, as may a user's class, and do not fix it."""
    experiment = config.experiment
    sweep = experiment.sweep
    assert sweep
    class_paths = [str(item.class_path) for item in experiment.algorithms if sweep.requires_signature(item)]
    constructors = inspect_user_classes(class_paths, config.directory)
    swept_classes = {path for path, constructor in constructors.items() if constructor.has_parameter(sweep.parameter)}
    if not swept_classes:
        experiment.check_sweep_parameter([name for item in constructors.values() for name in item.parameter_names])
    return [algorithm for algorithm in experiment.select_swept_algorithms(swept_classes) if algorithm in algorithms]
