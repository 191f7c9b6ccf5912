"""The run specification of an online learner. Its methods import the numerical code, which planning skips."""

from dataclasses import dataclass

from otl_bench.config.components import AlgorithmConfig
from otl_bench.experiment.jobs import RunSpec
from otl_bench.experiment.task import Task
from otl_bench.results.records import RunRecord


@dataclass(frozen=True, kw_only=True)
class StreamRunSpec(RunSpec):
    algorithm: AlgorithmConfig
    algorithm_index: int  # in the config
    only_source: str | None = None
    n_rows: int = 0  # of the stream
    stores_scores: bool
    tuning_metric: str
    model_key: str  # equal for the groups that start from the same fitted model
    is_frozen: bool  # whether no label of the target arrives

    def execute(self, task: Task, replicate: int) -> RunRecord:
        from otl_bench.experiment.run import execute_run

        return execute_run(task, self, replicate)

    def prepare(self, task: Task, checks_size: bool) -> None:
        from otl_bench.experiment.preflight import prepare_run

        prepare_run(task, self, checks_size)
