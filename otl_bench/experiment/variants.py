"""The variants in which each algorithm runs: as configured, in the transfer ablations, and at each value of a sweep."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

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
    task_point: tuple[int, int] | None = None  # the number of a sweep that changes the task, and its value's index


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

    def remove_sources(algorithm: AlgorithmConfig) -> AlgorithmConfig | None:
        uses_sources = algorithm.uses_sources
        uses_sources = constructors[str(algorithm.label)].uses_sources if uses_sources is None else uses_sources
        return algorithm.remove_sources() if uses_sources else None

    for row in rows:
        yield row
        if experiment.measure_transfer and (target_only := remove_sources(row.algorithm)):
            yield row._replace(variant=FROZEN)
            yield row._replace(algorithm=target_only, variant=NO_SOURCES)
    for number, sweep in enumerate(experiment.sweep):
        swept_algorithms = _select_swept_algorithms(experiment, number, constructors)
        swept_rows = [row for row in rows if row.algorithm in swept_algorithms]
        if sweep.gain and all(algorithm.uses_sources is False for algorithm in swept_algorithms):
            raise ConfigError(("sweep", number, "gain"), "no algorithm of this sweep uses the sources")
        for (index, value), row in product(enumerate(sweep.values), swept_rows):
            point = row._replace(variant=Variant(number, index))
            if sweep.parameter == "rows":
                point = point._replace(n_rows=value)
            elif sweep.changes_task:
                point = point._replace(task_point=(number, index))
            else:
                point = point._replace(algorithm=row.algorithm.replace_parameters({sweep.parameter: value}))
            yield point
            if sweep.gain and (target_only := remove_sources(point.algorithm)):
                yield point._replace(algorithm=target_only, variant=Variant(number, index, NO_SOURCES.ablation))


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
