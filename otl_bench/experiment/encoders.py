"""The pretrained text encoders that an algorithm's step `embed` names."""

from itertools import product
from pathlib import Path

from otl_bench.config.components import AlgorithmConfig, StepConfig

_STEP_NAME = "embed"


def uses_embeddings(algorithm: AlgorithmConfig) -> bool:
    return any(step.name == _STEP_NAME for step in algorithm.steps)


def list_embedding_steps(algorithm: AlgorithmConfig) -> list[StepConfig]:
    """List the algorithm's `embed` step, once for each combination of that step's tuned parameters."""
    if not uses_embeddings(algorithm):
        return []
    grid = {name: values for name, values in algorithm.tune.items() if name.startswith(f"{_STEP_NAME}.")}
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [algorithm.replace_parameters(candidate).steps[0] for candidate in candidates]


def find_encoder_revisions(algorithm: AlgorithmConfig, config_directory: Path) -> dict[str, str]:
    """Map each model, by its name in the config, to its revision."""
    revisions = {}
    for step in list_embedding_steps(algorithm):
        from otl_bench.preprocessing.embedding_model import get_encoder_revisions

        for model, revision in get_encoder_revisions(_resolve_parameters(step.parameters, config_directory)).items():
            revisions[str(step.parameters.get("model", model))] = revision
    return revisions


def resolve_model_directories(algorithm: AlgorithmConfig, config_directory: Path) -> AlgorithmConfig:
    """Return a copy in which a model that is a directory beside the config has its absolute path."""
    if not uses_embeddings(algorithm):
        return algorithm
    algorithm = algorithm.model_copy(deep=True)
    algorithm.steps[0].parameters = _resolve_parameters(algorithm.steps[0].parameters, config_directory)
    models = algorithm.tune.get(f"{_STEP_NAME}.model", [])
    models[:] = [_resolve_model(model, config_directory) for model in models]
    return algorithm


def _resolve_parameters(parameters: dict[str, object], config_directory: Path) -> dict[str, object]:
    if "model" not in parameters:
        return parameters
    return parameters | {"model": _resolve_model(parameters["model"], config_directory)}


def _resolve_model(model: object, config_directory: Path) -> object:
    directory = config_directory / str(model)
    return str(directory) if directory.is_dir() else model
