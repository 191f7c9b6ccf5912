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


def resolve_encoders(algorithm: AlgorithmConfig, config_directory: Path) -> tuple[AlgorithmConfig, dict[str, str]]:
    """Give each model that is a directory beside the config its absolute path. Also return the models' revisions."""
    if not uses_embeddings(algorithm):
        return algorithm, {}
    from otl_bench.preprocessing.embedding_model import DEFAULT_MODEL, resolve_revision

    def resolve_model(model: str) -> str:
        return str(config_directory / model) if (config_directory / model).is_dir() else model

    revisions = {}
    for step in list_embedding_steps(algorithm):
        model = step.parameters.get("model", DEFAULT_MODEL)
        revisions[model] = resolve_revision(resolve_model(model), step.parameters.get("revision"))
    algorithm = algorithm.model_copy(deep=True)
    if "model" in (parameters := algorithm.steps[0].parameters):
        parameters["model"] = resolve_model(parameters["model"])
    models = algorithm.tune.get(f"{_STEP_NAME}.model", [])
    models[:] = map(resolve_model, models)
    return algorithm, revisions
