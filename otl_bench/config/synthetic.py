"""The `dataset` section of a synthetic data set."""

from dataclasses import fields
from typing import Any, ClassVar, Literal, Self

from pydantic import ConfigDict, model_validator

from otl_bench.config.dataset_base import DatasetConfig
from otl_bench.config.document import parse_scalars
from otl_bench.config.section import ConfigError
from otl_bench.datasets.synthetic_settings import TARGET, SyntheticSettings
from otl_bench.errors import ArgumentError


class SyntheticConfig(DatasetConfig):
    """Its other keys are the fields of SyntheticSettings, which validates them."""

    model_config = ConfigDict(extra="allow")
    default_order: ClassVar[str] = "stored"
    has_known_concept: ClassVar[bool] = True
    sweep_keys: ClassVar[tuple[str, ...]] = (
        *("generator", "dimensions", "similarity", "noise", "balance"),
        *("drift", "drift_at", "drift_width", "drift_size"),
    )
    kind: Literal["synthetic"]

    @classmethod
    def get_keys(cls) -> list[str]:
        return ["kind", *(field.name for field in fields(SyntheticSettings))]

    @classmethod
    def normalize_keys(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {key: parse_scalars(value) for key, value in data.items()}

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        self.get_domain_names()
        return self

    def get_domain_names(self) -> list[str]:
        try:
            return [*SyntheticSettings(**self.model_dump(exclude={"kind"})).similarities, TARGET]
        except ArgumentError as error:
            raise ConfigError(error.key_path, error.message) from None

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        return {TARGET: names[:-1]}
