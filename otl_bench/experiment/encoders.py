"""The pretrained models of an algorithm's step `embed`, which a table with images gets even if it is not listed."""

from itertools import product
from pathlib import Path

from otl_bench._utils.names import normalize_name
from otl_bench.config.components import AlgorithmConfig, StepConfig
from otl_bench.datasets.domain import Dataset

_STEP_NAME = "embed"


def uses_embeddings(algorithm: AlgorithmConfig) -> bool:
    return any(step.name == _STEP_NAME for step in algorithm.steps)


def list_column_types(algorithm: AlgorithmConfig, dataset: Dataset) -> set[str]:
    """List the types of the columns that the algorithm gets."""
    ignored = [name for step in algorithm.steps for name in step.parameters.get("ignore") or ()]
    ignored_names = {normalize_name(str(name)) for name in ignored}
    records = (record for record in dataset.column_records if not record.dropped_reason)
    return {record.type for record in records if normalize_name(record.name) not in ignored_names}


def list_embedding_steps(algorithm: AlgorithmConfig, dataset: Dataset) -> list[StepConfig]:
    """List the algorithm's `embed` step, once for each combination of that step's tuned parameters."""
    if not uses_embeddings(algorithm):
        return [StepConfig(name=_STEP_NAME)] if "image" in list_column_types(algorithm, dataset) else []
    grid = {name: values for name, values in algorithm.tune.items() if name.startswith(f"{_STEP_NAME}.")}
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [algorithm.replace_parameters(candidate).steps[0] for candidate in candidates]


def resolve_encoders(
    algorithm: AlgorithmConfig, config_directory: Path, dataset: Dataset
) -> tuple[AlgorithmConfig, dict[str, str]]:
    """Give each model that is a directory beside the config its absolute path. Also return the models' revisions."""
    if not (steps := list_embedding_steps(algorithm, dataset)):
        return algorithm, {}
    from otl_bench.preprocessing.embedding_model import resolve_revision, select_models

    def resolve_model(model: str | None) -> str | None:
        return str(config_directory / model) if model and (config_directory / model).is_dir() else model

    column_types = list_column_types(algorithm, dataset)
    choices = [choice for step in steps for choice in select_models(step.parameters, column_types).values()]
    revisions = {model: resolve_revision(str(resolve_model(model)), revision) for model, revision, _ in choices}
    algorithm = algorithm.model_copy(deep=True)
    for name in ("model", "image_model") if uses_embeddings(algorithm) else ():
        if name in (parameters := algorithm.steps[0].parameters):
            parameters[name] = resolve_model(parameters[name])
        models = algorithm.tune.get(f"{_STEP_NAME}.{name}", [])
        models[:] = map(resolve_model, models)
    return algorithm, revisions
