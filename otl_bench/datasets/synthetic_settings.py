"""The settings of a synthetic data set, which a config and `load_synthetic` share. No numerical library is imported."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

from otl_bench._utils.parameters import (
    Fraction,
    NonNegativeFloat,
    PositiveInt,
    get_constraint,
    require_integer,
    require_real,
    validate_parameter,
)
from otl_bench.errors import ArgumentError

TARGET = "target"
_SIMILARITY = require_real("a number from -1 to 1", lambda value: -1 <= value <= 1)
_TIME = require_real("a row, or a fraction of the rows", lambda value: 0 < value < 1 or value % 1 == 0 < value)


@dataclass(frozen=True)
class SyntheticSettings:
    generator: Literal["hyperplane", "sea", "clusters"] = "hyperplane"
    label_type: Literal["categorical", "numeric"] = "categorical"
    dimensions: Annotated[int, require_integer(2, 10_000)] | None = None
    rows: Annotated[int, require_integer(10)] = 2000
    sources: Annotated[int, require_integer(0, 1000)] | None = None
    source_rows: Annotated[int, require_integer(10)] = 1000
    similarity: float | list[float] = 0.8
    drift: Literal["none", "abrupt", "gradual", "incremental", "recurring"] = "abrupt"
    drift_at: float | list[float] | None = None
    drift_width: PositiveInt | None = None
    drift_size: Annotated[float, require_real("a number from 0 to 2", lambda value: 0 <= value <= 2)] = 1.0
    noise: NonNegativeFloat = 0.05
    balance: Fraction | None = None

    def __post_init__(self) -> None:
        """Raise ArgumentError for an invalid value."""
        constraints = {name: get_constraint(value) for name, value in SyntheticSettings.__annotations__.items()}
        for name, constraint in (constraints | {"similarity": _SIMILARITY, "drift_at": _TIME}).items():
            value = getattr(self, name)
            for item in [value] if constraints[name] else _convert_to_list(value):
                try:
                    validate_parameter("synthetic", name, item, constraint)
                except ValueError as error:
                    raise ArgumentError((name,), str(error)) from None
        is_categorical = self.label_type == "categorical"
        boundaries = [0, *(row for span in self.drift_spans for row in span), self.rows]
        errors = {
            "noise": is_categorical and self.noise >= 0.5 and "the share of flipped labels must be below 0.5",
            "balance": not is_categorical and self.balance and "`balance` needs categorical labels",
            "similarity": len(self.similarities) != (len(self.similarities) if self.sources is None else self.sources)
            and f"expected one number, or one for each of the {self.sources} sources",
            "drift_at": any(later < earlier for earlier, later in pairwise(boundaries))
            and f"the drifts must follow each other within the {self.rows:,} rows, but span {self.drift_spans}",
        }
        for name, message in errors.items():
            if message:
                raise ArgumentError((name,), message)

    @property
    def n_features(self) -> int:
        return self.dimensions or (3 if self.generator == "sea" else 10)

    @property
    def similarities(self) -> dict[str, float]:
        """By the source's name."""
        count = 3 if self.sources is None else self.sources
        values = self.similarity if isinstance(self.similarity, list | tuple) else [self.similarity] * count
        return {f"source-{number}": value for number, value in enumerate(values, 1)}

    @property
    def drift_spans(self) -> list[tuple[int, int]]:
        """The number of rows before each drift, and before its end."""
        if self.drift == "none":
            return []
        times = _convert_to_list(self.drift_at) or ([0.25, 0.5, 0.75] if self.drift == "recurring" else [0.5])
        width = self.drift_width or self.rows // (5 * len(times))
        starts = [round(time * self.rows if time < 1 else time) for time in times]
        return [(start, start + width * (self.drift in ("gradual", "incremental"))) for start in starts]


def _convert_to_list(value: float | list[float] | None) -> list[float]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
