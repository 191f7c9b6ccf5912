"""Identify and download a pretrained model, without importing PyTorch or scikit-learn."""

import logging
import re
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from otl_bench._utils.files import acquire_lock, write_bytes
from otl_bench._utils.hashing import compute_digest, compute_file_digest
from otl_bench.datasets.download import get_data_directory
from otl_bench.errors import InputError

DEFAULT_MODELS = {"text": "intfloat/e5-small-v2", "image": "facebook/dinov2-small"}  # by column type

_COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# Configuration, tokenizer and safetensors files. Code and pickles are never downloaded.
_MODEL_SUFFIXES = (".json", ".txt", ".model", ".codes", ".jinja", ".safetensors")
_PICKLED_WEIGHTS = {"pytorch_model.bin": "model.safetensors", "adapter_model.bin": "adapter_model.safetensors"}


class ModelChoice(NamedTuple):
    model: str
    revision: str | None
    parameter_prefix: str  # of the step's parameters that name these two


def select_models(parameters: Mapping[str, Any], column_types: Collection[str]) -> dict[str, ModelChoice]:
    """Return the model for each of `column_types` that has one, from the parameters of `embed`."""
    has_image_parameters = "text" in column_types or parameters.get("image_model") or parameters.get("image_revision")
    prefixes = {"text": "", "image": "image_" if has_image_parameters else ""}
    return {
        name: ModelChoice(
            parameters.get(f"{prefix}model") or DEFAULT_MODELS[name], parameters.get(f"{prefix}revision"), prefix
        )
        for name, prefix in prefixes.items()
        if name in column_types
    }


def get_embedding_directory() -> Path:
    return get_data_directory() / "embeddings"


def resolve_revision(model: str, revision: str | None = None) -> str:
    """Return the commit hash of a hub model, or the content digest of a model directory.

    The hub is asked once for each `model` and `revision`. Its answer is recorded in the data directory, so later runs
    work offline, and a new commit on the hub does not change a study in progress.
    """
    if Path(model).is_dir():
        if revision is not None:
            raise InputError(f"embed: revision {revision!r} applies to a hub model, but {model!r} is a directory")
        return _compute_directory_digest(Path(model))
    if not _HUB_NAME.fullmatch(model):
        raise InputError(f"embed: model {model!r} is neither a directory nor a hub name such as 'intfloat/e5-small-v2'")
    if revision and _COMMIT_HASH.fullmatch(revision):
        return revision
    record = get_embedding_directory() / f"{model.replace('/', '--')}-{compute_digest(revision)[:8]}.revision"
    if commit := _read_commit(record):
        return commit
    with acquire_lock(record.with_suffix(".lock")):
        commit = _read_commit(record) or _query_commit(model, revision)
        write_bytes(record, commit.encode())
    return commit


def _read_commit(record: Path) -> str | None:
    commit = record.read_text(encoding="latin-1").strip() if record.exists() else ""
    return commit if _COMMIT_HASH.fullmatch(commit) else None


def _query_commit(model: str, revision: str | None) -> str:
    require_encoder_libraries()
    import huggingface_hub

    try:
        return huggingface_hub.resolve_revision(model, revision=revision).resolved  # offline, from the hub's cache
    except Exception as error:  # the errors of the hub client and of its HTTP library share no other base class
        raise InputError(format_load_error(model, error)) from error


def _compute_directory_digest(directory: Path) -> str:
    paths = [path for path in directory.rglob("*") if path.suffix in _MODEL_SUFFIXES and path.is_file()]
    return compute_digest({path.relative_to(directory).as_posix(): compute_file_digest(path) for path in paths})


def require_encoder_libraries() -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError(
            "the step `embed`, for text and images, needs sentence-transformers, which is not installed: "
            "run pip install '.[encoders]' in the clone"
        )


def fetch_model_directory(model: str, revision: str) -> Path:
    """Return a directory with the files of `model` at `revision`, having checked that none needs unpickling."""
    if Path(model).is_dir():
        directory = Path(model)
        if _compute_directory_digest(directory) != revision:
            raise InputError(f"embed: the files of model {model!r} have changed since the step was fitted")
    else:
        directory = _download_model(model, revision)
    _check_safetensors(model, directory)
    return directory


def _download_model(model: str, revision: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    patterns = [f"*{suffix}" for suffix in _MODEL_SUFFIXES]
    shows_progress = logging.getLogger("otl_bench").isEnabledFor(logging.INFO)
    try:
        with nullcontext() if shows_progress else disable_progress_bars():
            return Path(snapshot_download(model, revision=revision, allow_patterns=patterns))
    except Exception as error:  # see _query_commit
        raise InputError(format_load_error(model, error)) from error


def _check_safetensors(model: str, directory: Path) -> None:
    """sentence-transformers unpickles the weights of a module that has no safetensors file."""
    refusal = f"embed: cannot load model {model!r}: pickled weights are never loaded, and"
    if not any(directory.rglob("*.safetensors")):
        raise InputError(f"{refusal} it has no .safetensors file")
    for pickle_name, safetensors_name in _PICKLED_WEIGHTS.items():
        for path in directory.rglob(pickle_name):
            if not path.with_name(safetensors_name).exists():
                raise InputError(f"{refusal} {path} has no {safetensors_name} beside it")


def format_load_error(model: str, error: Exception) -> str:
    return f"embed: cannot load model {model!r}: {' '.join(str(error).split()) or type(error).__name__}"
