"""Algorithms, feature steps and adaptation methods in a config: each is a name with parameters."""

import math
import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from otl_bench._utils.parameters import validate_parameter
from otl_bench.config.document import parse_scalars
from otl_bench.config.section import AS_LIST, ConfigError, Name, Section, check_distinct, check_name
from otl_bench.limits import MAX_TUNING_CANDIDATES
from otl_bench.registry import ComponentSpec, find_plugins, get_components, get_exports
from otl_bench.schema.label_types import CATEGORICAL, NUMERIC, LabelType

ParameterValues = Annotated[list[Any], BeforeValidator(parse_scalars)]


class ComponentConfig(Section):
    shorthand = "name"
    noun: ClassVar[str]
    registry: ClassVar[dict[str, ComponentSpec]]

    name: Name
    parameters: dict[str, Any] = {}

    @classmethod
    def normalize_keys(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Move every key that is not a field into `parameters`."""
        field_keys = cls.get_keys()
        if "name" not in data and data:
            first_key = next(iter(data))
            check_name("key", first_key, field_keys, first_key)
        inline_parameters = {key: data.pop(key) for key in list(data) if key not in field_keys}
        parameters = data.get("parameters", {})
        if isinstance(parameters, dict):
            data["parameters"] = {str(key): parse_scalars(x) for key, x in (parameters | inline_parameters).items()}
        return data

    @property
    def spec(self) -> ComponentSpec | None:
        """The built-in component, or None for a user's class."""
        return self.registry.get(self.name)

    def get_canonical_form(self) -> dict[str, Any]:
        """Describe the component's behaviour as JSON data, in which a real parameter's 5 equals 5.0."""
        parameters = dict(self.parameters)
        for name, constraint in self.spec.constraints.items() if self.spec else ():
            if constraint and constraint.value_type is float and isinstance(parameters.get(name), int):
                parameters[name] = float(parameters[name])
        # In JSON, the keys 1 and "1" of a nested dict would be equal.
        return {"name": self.name, "parameters": {name: repr(value) for name, value in parameters.items()}}

    def validate_settings(self) -> None:
        spec = self.registry[check_name(self.noun, self.name, self.registry, "name")]
        for key, value in self.parameters.items():
            check_name("key", key, [*spec.constraints, *self.get_keys()], key)
            try:
                validate_parameter(self.name, key, value, spec.constraints.get(key))
            except ValueError as error:
                raise ConfigError((key,), str(error)) from None

    @model_validator(mode="after")
    def _validate_component(self) -> Self:
        self.validate_settings()
        return self

    def __str__(self) -> str:
        return f"{self.name} ({format_parameters(self.parameters)})" if self.parameters else self.name


class StepConfig(ComponentConfig):
    noun = "feature step"
    registry = get_components("step")

    @property
    def spec(self) -> ComponentSpec:
        return self.registry[self.name]


class MethodConfig(ComponentConfig):
    noun = "adaptation method"
    registry = get_components("method")

    @property
    def spec(self) -> ComponentSpec:
        return self.registry[self.name]


class AlgorithmConfig(ComponentConfig):
    noun = "algorithm"
    registry = get_components("algorithm")
    label_type: ClassVar[LabelType] = CATEGORICAL

    label: Name | None = None
    latex_name: Name | None = None
    class_path: str | None = Field(None, alias="class")
    features: Annotated[list[StepConfig], AS_LIST] | None = None
    adapt: MethodConfig | None = None
    pretrain: bool | None = None
    tune: dict[Name, Annotated[ParameterValues, Field(min_length=1)]] = {}

    @property
    def spec(self) -> ComponentSpec | None:
        return None if self.class_path else self.registry.get(self.name)

    @property
    def steps(self) -> list[StepConfig]:
        return self.features or []

    @property
    def external_module(self) -> str:
        """The top-level module of a user's class, or the third-party library that a built-in algorithm wraps."""
        return self.spec.required_module if self.spec else re.split("[.:]", str(self.class_path))[0]

    @property
    def external_modules(self) -> tuple[str, ...]:
        """`external_module`, and the module of every `module:Class` among a built-in algorithm's parameters."""
        references = re.findall(r"'(\w+)[\w.]*:[\w.]+'", repr([self.parameters, self.tune])) if self.spec else []
        return tuple(dict.fromkeys(filter(None, [self.external_module, *references])))

    @property
    def builtin_modules(self) -> list[str]:
        """The modules of the built-in components that the algorithm names, among its parameters too."""
        words = set(re.findall(r"'([^']+)'", repr([self.parameters, self.tune])))
        specs = [self.spec, *(part.spec for part in self._get_parts()), *map(self.registry.get, sorted(words))]
        class_names = [spec.class_name for spec in specs if spec]
        class_names += ["Adapted"] * bool(self.adapt) + ["Incremental"] * bool(self.class_path)
        return [get_exports()[name] for name in class_names]

    @property
    def uses_sources(self) -> bool | None:
        """Whether the learner is fitted on the sources. None if that depends on a user's class."""
        if self.pretrain is not None:
            return self.pretrain
        if self.spec:
            return self.spec.source_mode != "pretrain"
        return True if self.adapt else None

    @property
    def requires_sources(self) -> bool:
        """Whether a task without sources is an error."""
        if self.pretrain or self.adapt or self.tune or (self.spec and self.spec.requires_sources):
            return True
        return any(step.spec.requires_fit and not step.spec.accepts_tables for step in self.steps)

    def get_parameter_names(self) -> list[str]:
        """List the names that `sweep` and `tune` accept. Of a user's class, only those in the config are known."""
        names = list(self.spec.constraints if self.spec else self.parameters)
        for part in self._get_parts():
            names += [f"{part.name}.{name}" for name in part.spec.constraints]
        return names

    def get_own_parameters(self, shared_steps: list[StepConfig]) -> dict[str, Any]:
        """Return the values that this row itself sets, unlike a step that all rows share, by their names in `sweep`."""
        parts = [part for part in self._get_parts() if not any(part is step for step in shared_steps)]
        return self.parameters | {f"{part.name}.{key}": x for part in parts for key, x in part.parameters.items()}

    def replace_parameters(self, values: dict[str, Any]) -> AlgorithmConfig:
        """Return a validated copy. `values` are keyed by `parameter` or `step.parameter`, and are no longer tuned."""
        algorithm = self.model_copy(deep=True)
        for name, value in values.items():
            algorithm.tune.pop(name, None)
            owner_name, _, parameter = name.rpartition(".")
            owners: list[ComponentConfig] = [algorithm]
            if owner_name:
                owners = [part for part in algorithm._get_parts() if part.name == owner_name]
            for owner in owners:
                owner.parameters[parameter] = value
                owner.validate_settings()
        return algorithm

    def remove_sources(self) -> AlgorithmConfig | None:
        """Return the algorithm without its sources, on the same features. None if nothing would remain of it."""
        name = self.spec.target_only_name if self.spec and self.spec.requires_sources else self.name
        if not name:
            return None
        algorithm = self.model_copy(update={"name": name, "adapt": None, "pretrain": None})
        if algorithm.spec is None or algorithm.spec.source_mode == "optional":
            algorithm.pretrain = False  # only where a user would write it, so that an equal row shares its runs
        grid = {key: [value] for key, value in self.parameters.items()} | self.tune  # a fixed value is a grid of one
        if self.spec and grid.get("target_sigma", [None]) != [None]:
            grid["sigma"] = [value for value in grid["target_sigma"] if value]
        valid_keys = algorithm.get_parameter_names()
        grid = {key: values for key, values in grid.items() if key in valid_keys or not (self.spec or "." in key)}
        algorithm.parameters = {key: values[0] for key, values in grid.items() if len(values) == 1 and "." not in key}
        algorithm.tune = {key: values for key, values in grid.items() if key not in algorithm.parameters}
        return algorithm

    def get_canonical_form(self) -> dict[str, Any]:
        untuned = self.model_copy(update={"tune": {}})
        grid = [
            [untuned.replace_parameters({name: value}).get_canonical_form() for value in values]
            for name, values in self.tune.items()
        ]
        return super().get_canonical_form() | {
            "class": self.class_path,
            "features": [step.get_canonical_form() for step in self.steps],
            "adapt": self.adapt.get_canonical_form() if self.adapt else None,
            "pretrain": self.pretrain,
            "tune": grid,
        }

    def describe_settings(self) -> str:
        """Name every key that the config sets, except the label and the feature steps."""
        parameters = self.parameters if self.pretrain is None else self.parameters | {"pretrain": self.pretrain}
        settings = [format_parameters(parameters)] if parameters else []
        if self.adapt:
            settings.append(f"adapted by {self.adapt}")
        if self.tune:
            settings.append(f"tuned on the sources over {format_parameters(self.tune)}")
        return ", ".join(settings)

    def validate_settings(self) -> None:
        if self.class_path is None and self.name not in self.registry:
            self._check_label_type()
            plugins = find_plugins()
            self.class_path = plugins[check_name("algorithm", self.name, [*self.registry, *plugins], "name")]
        if self.adapt and self.uses_sources is False:
            message = f"{self.adapt.name} adapts the sources, so {self.name} needs `pretrain: true`"
            raise ConfigError(("adapt",), message)
        if self.spec:
            super().validate_settings()
            if self.pretrain is False and self.spec.requires_sources:
                raise ConfigError(("pretrain",), f"{self.name} cannot run without sources")
        elif not re.fullmatch(r"\w[\w.]*:[\w.]+", str(self.class_path)):
            raise ConfigError(("class",), f"expected module:Class, not {self.class_path!r}")

    def validate_grid(self) -> None:
        """Validate `tune`, which may name the parameters of steps that the algorithm inherits from the config."""
        candidate_count = math.prod(map(len, self.tune.values()))
        if candidate_count > MAX_TUNING_CANDIDATES:
            message = f"the grid has {candidate_count:,} candidates; the limit is {MAX_TUNING_CANDIDATES:,}"
            raise ConfigError(("tune",), message)
        for name, values in self.tune.items():
            if self.spec or "." in name:
                check_name("parameter", name, self.get_parameter_names(), "tune", name)
            if name in self.parameters:
                raise ConfigError(("tune", name), f"{name} has both a fixed value and a grid; remove one of them")
            check_distinct("value", map(repr, values), "tune", name)
            for index, value in enumerate(values):
                try:
                    self.replace_parameters({name: value})
                except ValueError as error:
                    raise ConfigError(("tune", name, index), str(error)) from None

    def _check_label_type(self) -> None:
        """The name is not in `registry`, but may be an algorithm of the other label type."""
        if self.name in get_components("regressor"):
            raise ConfigError(("name",), f"{self.name} is a regressor, so it needs `label_type: numeric` in `dataset`")
        if self.name in get_components("algorithm"):
            message = f"{self.name} is a classifier, but the labels are numeric; the regressors are "
            raise ConfigError(("name",), message + ", ".join(self.registry))

    def _get_parts(self) -> list[StepConfig | MethodConfig]:
        return [*self.steps, self.adapt] if self.adapt else [*self.steps]


class RegressorConfig(AlgorithmConfig):
    registry = get_components("regressor")
    label_type = NUMERIC


def format_parameters(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in parameters.items())
