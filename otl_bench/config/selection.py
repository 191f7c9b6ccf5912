"""The subset of a config that is run, and the keys that the caller overrides."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from otl_bench._utils.optional import format_missing_module_error
from otl_bench.config.base import BaseExperimentConfig
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config
from otl_bench.config.modules import find_module_spec
from otl_bench.config.ratings import RatingsConfig
from otl_bench.config.section import ConfigError
from otl_bench.errors import InputError, format_unknown_name_error
from otl_bench.limits import MAX_RUNS

type Experiment = ExperimentConfig | RatingsConfig


@dataclass(frozen=True)
class Selection:
    tasks: tuple[str, ...] = ()
    algorithms: tuple[str, ...] = ()
    replicates: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if not (
            self.replicates is None or (isinstance(self.replicates, Integral) and 1 <= self.replicates <= MAX_RUNS)
        ):
            raise InputError(f"replicates must be an integer from 1 to {MAX_RUNS:,}, not {self.replicates!r}")
        if not isinstance(self.seed, Integral | None):
            raise InputError(f"seed must be an integer, not {self.seed!r}")

    def check_config(self, config: Config) -> None:
        """Raise InputError for what is detectable without the data: an unknown name or a missing module."""
        experiment = config.experiment
        self.select_algorithms(experiment)
        if not isinstance(experiment, ExperimentConfig):
            return
        with config.locate_errors():
            for algorithm in self.select_algorithms(experiment):
                if algorithm.external_module and not find_module_spec(algorithm.external_module, config.directory):
                    key_path = ("algorithms", experiment.algorithms.index(algorithm))
                    raise ConfigError(key_path, _describe_missing_module(algorithm))
        if domain_names := experiment.dataset.get_domain_names():
            self.select_names("task", list(experiment.resolve_tasks(domain_names)))

    def apply_overrides[T: BaseExperimentConfig](self, experiment: T) -> T:
        overrides = {"replicates": self.replicates, "seed": self.seed}
        return experiment.model_copy(update={key: int(value) for key, value in overrides.items() if value is not None})

    def select_names(self, kind: Literal["task", "algorithm"], valid_names: list[str]) -> list[str]:
        requested_names = self.tasks if kind == "task" else self.algorithms
        for name in requested_names:
            if name not in valid_names:
                raise InputError(f"--{kind}: {format_unknown_name_error(kind, name, valid_names)}")
        return [name for name in valid_names if name in requested_names or not requested_names]

    def select_algorithms(self, experiment: Experiment) -> list[Any]:
        """Match a label, or else the name of an algorithm, which may occur under several labels."""
        labels = [str(algorithm.label) for algorithm in experiment.algorithms]
        names = [algorithm.name for algorithm in experiment.algorithms]
        selected = set(self.select_names("algorithm", labels + names))
        selected_names = selected - set(labels)
        return [item for item in experiment.algorithms if item.label in selected or item.name in selected_names]

    def describe_omissions(self, experiment: Experiment, n_selected_tasks: int, n_tasks: int) -> str | None:
        """Describe a partial run, as in "1 of 3 tasks". `experiment` is the config without the overrides."""
        counts = {
            "tasks": (n_selected_tasks, n_tasks),
            "algorithms": (len(self.select_algorithms(experiment)), len(experiment.algorithms)),
            "replicates": (self.replicates or experiment.replicates, experiment.replicates),
        }
        omissions = [f"{count} of {total} {noun}" for noun, (count, total) in counts.items() if count < total]
        return ", ".join(omissions) or None


def _describe_missing_module(algorithm: AlgorithmConfig) -> str:
    module = algorithm.external_module
    if module == "__main__":
        return "worker processes cannot import `__main__`; move the class into a module beside the config"
    if algorithm.spec is None:
        return f"the module {module!r} is not installed, nor is it beside the config"
    return format_missing_module_error(module, algorithm.name)
