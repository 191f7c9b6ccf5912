"""The `dataset` sections for a user's own files and images."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from otl_bench.config.dataset_base import DatasetConfig, LabelTypeName
from otl_bench.config.section import AS_LIST, Name, Section, build_choice_validator
from otl_bench.io.options import FORMATS, FileSpec, check_encoding
from otl_bench.schema.columns import COLUMN_TYPES, DECIMAL_MARKS


class FileConfig(Section):
    shorthand = "path"
    path: Name
    rows: tuple[PositiveInt, PositiveInt] | None = None  # the first and the last, counted from 1
    sheet: Name | None = None

    def build_spec(self, config_directory: Path) -> FileSpec:
        return FileSpec(config_directory / Path(self.path).expanduser(), self.rows, self.sheet)


class PairsConfig(Section):
    source: FileConfig
    target: FileConfig


class FilesConfig(DatasetConfig):
    """Each key is the argument of `load_files` that has its name."""

    kind: Literal["files"]
    domains: dict[Name, FileConfig] = {}
    path: Name | None = None
    domain: Name | None = None
    format: Annotated[str, build_choice_validator("format", FORMATS)] | None = None
    encoding: Annotated[Name, AfterValidator(check_encoding)] | None = None
    sheet: Name | None = None
    column_names: list[Name] | None = Field(None, min_length=2)
    label: Name | None = None
    label_type: LabelTypeName | None = None
    matrix: Name | None = None
    time: Name | None = None
    start: Name | None = None
    allow_lookahead: bool = False
    text: Name | None = None
    weight: Name | None = None
    ignore: Annotated[list[str], AS_LIST] = []
    types: dict[Name, Annotated[str, build_choice_validator("type", COLUMN_TYPES)]] | None = None
    decimal: Annotated[str, build_choice_validator("decimal mark", DECIMAL_MARKS)] | None = None
    day_first: bool | None = None
    positive: Name | None = None
    classes: list[Name] | None = Field(None, min_length=2)
    pairs: PairsConfig | None = None

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if bool(self.domains) == bool(self.path) or bool(self.path) != bool(self.domain):
            raise ValueError(
                "give either `domains` (a file for each), or `path` with `domain` (a table and its column)"
            )
        return self

    @property
    def is_ordered(self) -> bool:
        return self.time is not None

    def get_domain_names(self) -> list[str] | None:
        return list(self.domains) or None

    def get_loader_arguments(self, config_directory: Path) -> dict[str, Any]:
        arguments = self.model_dump(exclude={"kind", "domains", "path", "pairs"})
        arguments["domains"] = {name: file.build_spec(config_directory) for name, file in self.domains.items()}
        if self.path:
            arguments["path"] = FileConfig(path=self.path).build_spec(config_directory).path
        if self.pairs:
            arguments["pairs"] = tuple(
                file.build_spec(config_directory) for file in (self.pairs.source, self.pairs.target)
            )
        return arguments


class ImagesConfig(DatasetConfig):
    """Each key is the argument of `load_images` that has its name."""

    kind: Literal["images"]
    domains: dict[Name, Name] = {}
    path: Name | None = None
    positive: Name | None = None
    classes: list[Name] | None = Field(None, min_length=2)

    def get_domain_names(self) -> list[str] | None:
        return list(self.domains) or None

    def get_loader_arguments(self, config_directory: Path) -> dict[str, Any]:
        return super().get_loader_arguments(config_directory) | {
            "domains": {name: config_directory / Path(path).expanduser() for name, path in self.domains.items()},
            "path": self.path and config_directory / Path(self.path).expanduser(),
        }
