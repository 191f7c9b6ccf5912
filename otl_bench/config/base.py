"""The keys that classification experiments and rating experiments share."""

import re
from typing import Annotated

from pydantic import Field

from otl_bench.config.section import Name, Section
from otl_bench.limits import MAX_RUNS

Replicates = Annotated[int, Field(ge=1, le=MAX_RUNS)]


class BaseExperimentConfig(Section):
    name: Name
    title: Name | None = None
    replicates: Replicates = 20
    seed: int = 0

    @property
    def output_name(self) -> str:
        """The name of the experiment's directory. It has no separator, so it cannot leave the output directory."""
        return re.sub(r"[^\w.-]+", "_", self.name).strip("._-")[:100] or "experiment"
