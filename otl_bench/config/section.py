"""The base of every config section. An unknown key or name is an error that suggests the nearest valid one."""

from collections.abc import Collection, Hashable, Iterable
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from otl_bench.errors import KeyPath, format_unknown_name_error, is_one_line


class ConfigError(ValueError):
    """An invalid value at `key_path`, which is relative to the section that raises the error."""

    def __init__(self, key_path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.key_path = key_path


def check_name(kind: str, name: object, valid_names: Collection[str], *key_path: str | int) -> str:
    if not isinstance(name, str) or name not in valid_names:
        raise ConfigError(key_path, format_unknown_name_error(kind, str(name), valid_names))
    return str(name)


def build_choice_validator(kind: str, choices: Iterable[str]) -> AfterValidator:
    valid_names = list(choices)
    return AfterValidator(lambda name: check_name(kind, name, valid_names))


def check_distinct(kind: str, names: Iterable[Hashable], *key_path: str | int, advice: str = "") -> None:
    seen_names = set()
    for index, name in enumerate(names):
        if name in seen_names:
            raise ConfigError((*key_path, index), f"the {kind} {name!r} is given twice{advice}")
        seen_names.add(name)


def _validate_name(text: str) -> str:
    if not text.strip() or not is_one_line(text):
        raise ValueError("expected a name on one line")
    return text


def _convert_to_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [] if value == "" else [value]


Name = Annotated[str, AfterValidator(_validate_name)]
AS_LIST = BeforeValidator(_convert_to_list)


class Section(BaseModel):
    model_config = ConfigDict(defer_build=True, validate_by_name=True)

    shorthand: ClassVar[str | None] = None  # the key whose value a bare scalar gives

    @classmethod
    def get_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def normalize_keys(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Rearrange a section's keys before they are validated."""
        return data

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, data: Any) -> Any:
        if cls.shorthand and isinstance(data, str):
            data = {cls.shorthand: data}
        if isinstance(data, dict):
            data = cls.normalize_keys(dict(data))
            for key in data:
                check_name("key", key, cls.get_keys(), key)
        return data
