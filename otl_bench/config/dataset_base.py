"""The base of every `dataset` section."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from otl_bench.config.section import Section, build_choice_validator
from otl_bench.schema.label_types import LABEL_TYPES

LabelTypeName = Annotated[str, build_choice_validator("label type", LABEL_TYPES)]


class DatasetConfig(Section):
    default_order: ClassVar[str] = "shuffled"  # unless the rows are in time order
    has_known_concept: ClassVar[bool] = False  # which the metric `regret` needs
    sweep_keys: ClassVar[tuple[str, ...]] = ()
    kind: str

    @property
    def is_ordered(self) -> bool:
        """Whether the rows are in time order, so that `order` defaults to `file`."""
        return False

    def get_domain_names(self) -> list[str] | None:
        """Return None where only the data determines the names."""
        raise NotImplementedError

    def get_loader_arguments(self, config_directory: Path) -> dict[str, Any]:
        """Return the keyword arguments of the kind's loader. Relative paths start at `config_directory`."""
        return self.model_dump(exclude={"kind"})

    def get_default_tasks(self, names: list[str]) -> dict[str, list[str]]:
        """Map each target among the domains `names` to its sources."""
        return {target: [name for name in names if name != target] for target in names}
