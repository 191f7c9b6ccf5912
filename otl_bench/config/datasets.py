"""The `dataset` section of a config for each built-in data set. Its keys are the loader's parameters."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from otl_bench.config.dataset_base import DatasetConfig, LabelTypeName
from otl_bench.config.files import FilesConfig, ImagesConfig
from otl_bench.config.section import ConfigError, Name, build_choice_validator, check_distinct, check_name
from otl_bench.config.synthetic import SyntheticConfig
from otl_bench.datasets.names import (
    AMAZON_DIRECTORIES,
    CDOL_STREAMS,
    DATASETS,
    DISTORTIONS,
    LANGUAGES,
    NEWSGROUP_CLASSES,
    NEWSGROUPS,
    OFFICE_CALTECH_DOMAINS,
    PAPER_NEWSGROUPS,
    RATING_DATASETS,
    REGRESSION_TABLES,
    REUTERS_DOMAINS,
    TABLE_DATASETS,
)
from otl_bench.schema.label_types import CATEGORICAL, NUMERIC

_KINDS = [kind for kind in DATASETS if kind not in RATING_DATASETS]


class DigitsConfig(DatasetConfig):
    kind: Literal["digits"]
    classes: Annotated[str, build_choice_validator("classes", ["two", "ten"])] = "two"

    def get_domain_names(self) -> list[str]:
        return list(DISTORTIONS)


class _GroupSelectionConfig(DatasetConfig):
    classes: list[Name] = Field(list(NEWSGROUP_CLASSES), min_length=2)
    domains: dict[Name, list[Annotated[str, build_choice_validator("group", NEWSGROUPS)]]] = Field(
        PAPER_NEWSGROUPS, min_length=1
    )

    @model_validator(mode="after")
    def _check_one_group_per_class(self) -> Self:
        check_distinct("class", self.classes, "classes")
        for name, groups in self.domains.items():
            check_distinct("group", groups, "domains", name)
            if len(groups) != len(self.classes):
                raise ConfigError(("domains", name), f"expected one group for each of the classes {self.classes}")
        return self

    def get_domain_names(self) -> list[str]:
        return list(self.domains)


class NewsgroupsConfig(_GroupSelectionConfig):
    kind: Literal["newsgroups"]
    column_order: Annotated[str, build_choice_validator("column_order", ["shuffled", "release"])] = "shuffled"


class NewsgroupsTextConfig(_GroupSelectionConfig):
    kind: Literal["newsgroups-text"]


class SentimentConfig(DatasetConfig):
    kind: Literal["sentiment", "sentiment-text"]

    def get_domain_names(self) -> list[str]:
        return list(AMAZON_DIRECTORIES)


class ReutersConfig(DatasetConfig):
    kind: Literal["reuters"]

    def get_domain_names(self) -> list[str]:
        return list(REUTERS_DOMAINS)

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        return {f"{view}-{view}": [f"{origin}-{view}" for origin in LANGUAGES if origin != view] for view in LANGUAGES}


class OfficeCaltechImagesConfig(DatasetConfig):
    kind: Literal["office-caltech-images"]

    def get_domain_names(self) -> list[str]:
        return list(OFFICE_CALTECH_DOMAINS)


class CdolConfig(DatasetConfig):
    default_order: ClassVar[str] = "stored"  # in the files' own order, the labels repeat with a period of 3
    kind: Literal["cdol"]

    def get_domain_names(self) -> list[str]:
        return list(CDOL_STREAMS)

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        return {name: [] for name in names}


class TableDatasetConfig(DatasetConfig):
    kind: Literal[*TABLE_DATASETS]  # type: ignore[valid-type]
    label_type: LabelTypeName | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _check_label_type(self) -> Self:
        actual = NUMERIC if self.kind in REGRESSION_TABLES else CATEGORICAL
        if self.label_type not in (None, actual.name):
            raise ConfigError(("label_type",), f"the labels of {self.kind} are {actual.name}")
        return self

    @property
    def is_ordered(self) -> bool:
        return TABLE_DATASETS[self.kind].is_ordered

    def get_domain_names(self) -> list[str]:
        return TABLE_DATASETS[self.kind].domain_names

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        layout = TABLE_DATASETS[self.kind]
        return {target: [name for name in layout.sources if name != target] for target in layout.targets}


def _check_kind(section: object) -> object:
    section = {"kind": section} if isinstance(section, str) else section
    if isinstance(section, dict):
        if "kind" not in section:
            raise ValueError("the key 'kind' is missing")
        check_name("kind", section["kind"], _KINDS, "kind")
    return section


AnyDatasetConfig = Annotated[
    DigitsConfig
    | NewsgroupsConfig
    | NewsgroupsTextConfig
    | SentimentConfig
    | ReutersConfig
    | TableDatasetConfig
    | CdolConfig
    | SyntheticConfig
    | OfficeCaltechImagesConfig
    | FilesConfig
    | ImagesConfig,
    Field(discriminator="kind"),
    BeforeValidator(_check_kind),
]
