"""The variants in which each algorithm runs: as configured, in the transfer ablations, and at each value of a sweep."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config
from otl_bench.config.section import ConfigError
from otl_bench.experiment.constructors import Constructor, inspect_user_classes
from otl_bench.results.records import FROZEN, MAIN, NO_SOURCES, Variant


class AlgorithmVariant(NamedTuple):
    algorithm: AlgorithmConfig
    algorithm_index: int  # in the config
    variant: Variant = MAIN
    n_rows: int | None = None  # None for the whole target
    task_setting: tuple[str, Any] | None = None  # a parameter of the task, and its value


def list_variants(config: Config[ExperimentConfig], algorithms: list[AlgorithmConfig]) -> Iterator[AlgorithmVariant]:
    """`algorithms` are the selected ones. A frozen variant follows its algorithm, whose fitted model it reuses."""
    experiment = config.experiment
    inspected = [
        item
        for item in experiment.algorithms
        if (item.class_path and item in algorithms) or any(sweep.requires_signature(item) for sweep in experiment.sweep)
    ]
    constructors = inspect_user_classes(inspected, config.directory)
    for item in inspected:
        if message := constructors[str(item.label)].type_error:
            key_path = ("algorithms", experiment.algorithms.index(item))
            raise ConfigError(key_path, f"{message}, and the labels are {item.label_type.name} (`dataset.label_type`)")
    rows = [AlgorithmVariant(algorithm, experiment.algorithms.index(algorithm)) for algorithm in algorithms]
    for row in rows:
        yield row
        uses_sources = row.algorithm.uses_sources
        if experiment.measure_transfer and uses_sources is None:
            uses_sources = constructors[str(row.algorithm.label)].uses_sources
        if experiment.measure_transfer and uses_sources and (target_only := row.algorithm.remove_sources()):
            yield row._replace(variant=FROZEN)
            yield row._replace(algorithm=target_only, variant=NO_SOURCES)
    for number, sweep in enumerate(experiment.sweep):
        swept_algorithms = _select_swept_algorithms(experiment, number, constructors)
        for index, value in enumerate(sweep.values):
            for row in rows:
                if row.algorithm not in swept_algorithms:
                    continue
                point = row._replace(variant=Variant(number, index))
                if sweep.parameter == "rows":
                    yield point._replace(n_rows=value)
                elif sweep.changes_task:
                    yield point._replace(task_setting=(sweep.parameter, value))
                else:
                    yield point._replace(algorithm=row.algorithm.replace_parameters({sweep.parameter: value}))


def _select_swept_algorithms(
    experiment: ExperimentConfig, sweep_number: int, constructors: dict[str, Constructor]
) -> list[AlgorithmConfig]:
    """Select the algorithms that have the sweep's parameter, as may a user's class, and do not fix it."""
    sweep = experiment.sweep[sweep_number]
    classes = {
        str(item.class_path): constructors[str(item.label)]
        for item in filter(sweep.requires_signature, experiment.algorithms)
    }
    swept_classes = {path for path, constructor in classes.items() if constructor.has_parameter(sweep.parameter)}
    if not swept_classes:
        experiment.check_sweep_parameter(
            sweep_number, [name for item in classes.values() for name in item.parameter_names]
        )
    return experiment.select_swept_algorithms(sweep_number, swept_classes)
