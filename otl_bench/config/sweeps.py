"""The `sweep` section: one parameter, its values and the metric that is plotted against them."""

from typing import Annotated

from pydantic import Field, PrivateAttr

from otl_bench._utils.parameters import require_integer, validate_parameter
from otl_bench._utils.schedule_values import SCHEDULE_KEYS, parse_schedule_value
from otl_bench.config.components import AlgorithmConfig, ParameterValues
from otl_bench.config.dataset_base import DatasetConfig
from otl_bench.config.section import ConfigError, Name, Section, build_choice_validator, check_distinct
from otl_bench.evaluation.metrics import METRICS

MetricName = Annotated[str, build_choice_validator("metric", METRICS)]

TASK_PARAMETERS = ("rows", "sources", "source_rows", *SCHEDULE_KEYS)


class SweepConfig(Section):
    parameter: Name  # of the task or a synthetic data set; of the algorithms; or `step.parameter`
    values: ParameterValues = Field(min_length=2)
    metric: MetricName = ""  # the experiment sets the default
    gain: bool = False  # whether the figure shows each learner's gain over itself without sources
    _dataset_keys: tuple[str, ...] = PrivateAttr(())

    def attach_dataset(self, dataset: DatasetConfig, *key_path: str | int) -> None:
        """Record the keys of `dataset` that may be swept, and check the values if the parameter is one."""
        self._dataset_keys = dataset.sweep_keys
        for index, value in enumerate(self.values) if self.parameter in dataset.sweep_keys else ():
            try:
                if dataset.model_copy(update={self.parameter: value}).get_domain_names() != dataset.get_domain_names():
                    raise ValueError("every value must leave the number of sources as it is; set `sources`")
            except ValueError as error:
                raise ConfigError((*key_path, "values", index), str(error)) from None

    @property
    def changes_task(self) -> bool:
        return self.parameter in (*TASK_PARAMETERS, *self._dataset_keys)

    def requires_signature(self, algorithm: AlgorithmConfig) -> bool:
        """Whether only the constructor of a user's class can tell if it has the parameter."""
        is_learner_parameter = not self.changes_task and "." not in self.parameter
        return is_learner_parameter and algorithm.spec is None and self.parameter not in algorithm.parameters

    def check_values(self, algorithms: list[AlgorithmConfig], *key_path: str | int) -> None:
        name = self.parameter
        check_distinct("value", map(repr, self.values), *key_path, "values")
        swept = [algorithm for algorithm in algorithms if name in algorithm.get_parameter_names()]
        for index, value in enumerate(self.values):
            try:
                if name in SCHEDULE_KEYS:
                    parse_schedule_value(name, value)
                elif name in TASK_PARAMETERS:
                    validate_parameter("sweep", name, value, require_integer(1))
                elif not self.changes_task:
                    for algorithm in swept:
                        algorithm.replace_parameters({name: value})
            except ValueError as error:
                raise ConfigError((*key_path, "values", index), str(error)) from None
