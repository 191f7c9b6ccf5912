"""Work in the main process before the first run: embeddings, and size checks."""

from functools import partial

from threadpoolctl import threadpool_limits

from otl_bench.config.section import ConfigError
from otl_bench.experiment.encoders import list_embedding_steps
from otl_bench.experiment.features import create_steps, get_features
from otl_bench.experiment.models import create_pipeline
from otl_bench.experiment.spec import StreamRunSpec
from otl_bench.experiment.task import Task


def prepare_run(task: Task, spec: StreamRunSpec, checks_size: bool) -> None:
    """Encode each text and image once, with a progress bar, so that every run reads the embeddings from the disk cache.

    With `checks_size`, fit the steps, and raise ConfigError if they fail or the learner would exceed a limit.
    """
    frames = [domain.X for domain in (task.target, *task.sources.values())]
    try:
        for step in create_steps(list_embedding_steps(spec.algorithm, task.dataset)):
            task.permanent_cache.get(repr(step.get_params()), partial(step.cache_embeddings, frames))
        if checks_size and not any("." in name for name in spec.algorithm.tune):
            with threadpool_limits(1, "blas"):  # as in a run, so that the features have the same bits
                n_features = get_features(task, spec.algorithm.steps, None).target.n_features
            if not spec.external_modules:  # users' code is never imported in this process
                pipeline = create_pipeline(task, spec.algorithm, seed=0, horizon=spec.n_rows)
                n_sources = 1 if spec.only_source else len(task.sources)
                pipeline.steps[-1].check_size(n_features, len(task.dataset.classes), n_sources * pipeline.pretrain)
    except ValueError as error:
        message = f"{spec.algorithm.label} on the target {task.target_name!r}: {error}"
        raise ConfigError(("algorithms", spec.algorithm_index), message) from None
