"""What a deployment is built from: the model's description, the form of its input, and the source rows."""

import io
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pydantic import BaseModel, Field

from otl_bench import __version__
from otl_bench._numeric.rows import Array, is_table, stack_masks, validate_matrix
from otl_bench.deployment.images import IMAGE_DIRECTORY, locate_images, store_image
from otl_bench.deployment.inputs import InputColumn, MatrixInput, TableInput
from otl_bench.deployment.journal import Journal
from otl_bench.learners.inputs import SourceData
from otl_bench.schema.columns import CellFormat, declare_column_types
from otl_bench.schema.label_types import LabelType, get_label_type

_DEFINITION, _ARRAYS, _TABLE = "definition.json", "sources.npz", "sources.arrow"


class FileLayout(BaseModel):
    """How the study's files were read. `predict` and `update` read theirs in the same way."""

    label: str | None = None
    time: InputColumn | None = None
    first_index: int = 0  # in SVMlight files
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    column_names: list[str] | None = None
    matrix: str | None = None


class Definition(BaseModel):
    """This is a stored format. A new field needs a default, and any other change a migration."""

    uid: str = Field(default_factory=lambda: uuid4().hex)
    version: str = __version__
    algorithm: str
    model: Any  # the description of a TransferPipeline
    input: Annotated[TableInput | MatrixInput, Field(discriminator="kind")]
    kept_columns: list[int] | None = None  # of a matrix, if the model lacks some
    n_spare_columns: int = 0  # they follow the kept ones, and all other columns are hashed into them
    ignored_columns: list[str] = []  # known, and so ignored without a warning
    source_names: list[Any] = []
    is_target: bool = False  # whether the stored rows give only the columns' types
    n_classes: int  # at the start; 0 for numeric labels
    coverage: float | None = None  # of the intervals, for numeric labels
    label_format: CellFormat = CellFormat(unit="")  # of numeric labels that arrive as text
    has_fixed_classes: bool = False
    costs: list[float] = []  # by class number
    metrics: list[str] = []
    files: FileLayout = FileLayout()
    config_text: str = ""  # for the report; only a deployment of a study has it
    import_directory: str | None = None
    image_directory: Path | None = Field(default=None, exclude=True)  # None until the images are copied

    @property
    def label_type(self) -> LabelType:
        return get_label_type(self.n_classes)

    @cached_property
    def image_columns(self) -> dict[int, str]:
        """The names of the image columns, by their index in a row."""
        columns = self.input.columns if isinstance(self.input, TableInput) else []
        return {index: column.name for index, column in enumerate(columns) if column.type == "image"}

    def locate_images(self, X: Any) -> Any:
        if not (self.image_columns and self.image_directory):
            return X
        return locate_images(X, list(self.image_columns.values()), self.image_directory)

    @property
    def is_study(self) -> bool:
        return bool(self.config_text)


class StoredSources(NamedTuple):
    data: SourceData  # its labels are class numbers, or numeric
    order: Array | None


def store_source_images(definition: Definition, sources: StoredSources, directory: Path) -> StoredSources:
    """Copy the images into the deployment's `directory`, and return the sources with their digests."""
    image_directory = definition.image_directory = directory.absolute() / IMAGE_DIRECTORY
    X = sources.data.X
    for name in definition.image_columns.values():
        digests = X[name].map(lambda path: store_image(Path(path).read_bytes(), image_directory), na_action="ignore")
        X = X.assign(**{name: digests.astype("str")})
    return sources._replace(data=replace(sources.data, X=X))


def serialize_definition(definition: Definition, sources: StoredSources) -> dict[str, bytes]:
    """Return the journal's files by name."""
    data = sources.data
    files = {_DEFINITION: definition.model_dump_json().encode()}
    arrays: dict[str, Any] = {"order": sources.order, "feature_types": data.feature_types}
    matrices = dict(zip(("pair_source", "pair_target"), data.pairs or (), strict=False))
    if is_table(data.X):
        table, sink = pa.Table.from_pandas(data.X, preserve_index=False).replace_schema_metadata(), io.BytesIO()
        with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table.unify_dictionaries())
        files[_TABLE] = sink.getvalue()
    else:
        matrices["X"] = data.X
    for name, X in matrices.items():
        parts = {f"{name}_{key}": getattr(X, key) for key in ("data", "indices", "indptr", "shape") if sp.issparse(X)}
        arrays |= parts or {name: X}
    if data.y is not None:
        numbers = {name: number for number, name in enumerate(definition.source_names)}
        arrays |= {"y": data.y, "weights": data.sample_weight, "domain": list(map(numbers.get, data.domain.tolist()))}
        if any(mask is not None for mask in data.columns.values()):
            arrays["masks"] = stack_masks([data.columns[name] for name in numbers], data.X.shape[1])
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **{key: x for key, x in arrays.items() if x is not None})
    return files | {_ARRAYS: archive.getvalue()}


def read_definition(journal: Journal) -> Definition:
    definition = Definition.model_validate_json(journal.read_file(_DEFINITION))
    definition.image_directory = journal.path.absolute().with_name(IMAGE_DIRECTORY)
    return definition


def read_sources(journal: Journal, definition: Definition) -> StoredSources:
    arrays = dict(np.load(io.BytesIO(journal.read_file(_ARRAYS)), allow_pickle=False))

    def get_matrix(name: str) -> Any:
        if name in arrays:
            return arrays[name]
        parts = tuple(arrays[f"{name}_{key}"] for key in ("data", "indices", "indptr"))
        return validate_matrix(sp.csr_array(parts, tuple(arrays[f"{name}_shape"])))

    if content := journal.read_file(_TABLE):
        assert isinstance(definition.input, TableInput)
        types = {column.name: column.type for column in definition.input.columns}
        X = declare_column_types(pa.ipc.open_file(content).read_pandas(), types)
    else:
        X = get_matrix("X")
    has_pairs = any(name.startswith("pair_") for name in arrays)
    pairs = (get_matrix("pair_source"), get_matrix("pair_target")) if has_pairs else None
    data = SourceData(X, feature_types=arrays.get("feature_types"), pairs=pairs, is_target=definition.is_target)
    if "y" in arrays:
        names = definition.source_names
        masks = [None if mask.all() else mask for mask in arrays["masks"]] if "masks" in arrays else [None] * len(names)
        domain, columns = np.array(names)[arrays["domain"]], dict(zip(names, masks, strict=True))
        data = replace(data, y=arrays["y"], domain=domain, sample_weight=arrays["weights"], columns=columns)
    return StoredSources(data, arrays.get("order"))
