"""The base of every `dataset` section."""

from typing import Annotated

from otl_bench.config.section import Section, build_choice_validator
from otl_bench.schema.label_types import LABEL_TYPES

LabelTypeName = Annotated[str, build_choice_validator("label type", LABEL_TYPES)]


class DatasetConfig(Section):
    @property
    def is_ordered(self) -> bool:
        """Whether the rows are in time order, so that `order` defaults to `file`."""
        return False

    def get_domain_names(self) -> list[str] | None:
        """Return None where only the data determines the names."""
        raise NotImplementedError

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        """Map each target among the domains `names` to its sources."""
        return {target: [name for name in names if name != target] for target in names}
